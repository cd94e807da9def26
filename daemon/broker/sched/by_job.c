#include "daemon/broker/sched/by_job.h"

#include "daemon/broker/sched/known_jobs.h"
#include "daemon/util/job_name.h"

#include <stdlib.h>
#include <string.h>

void by_job_free(struct by_job *table)
{
    for (; table->count; table->count--)
        free(table->rows[table->count]);
}

static char fold(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter);
}

/* This runs for every job, and on names this short a call of strncasecmp costs more. */
static bool has_name(const struct by_job_row *row, struct resp_string name)
{
    if (row->size != name.size)
        return false;
    for (size_t i = 0; i < name.size; i++)
        if (name.bytes[i] != row->folded[i] && fold(name.bytes[i]) != row->folded[i])
            return false;
    return true;
}

/* The name's slot, or the empty one where it belongs. */
static inline size_t find_slot(const struct by_job *table, struct resp_string name, unsigned hash)
{
    size_t slot = hash % BY_JOB_SLOTS;
    while (table->slots[slot] && !has_name(table->rows[table->slots[slot]], name))
        slot = (slot + 1) % BY_JOB_SLOTS;
    return slot;
}

uint8_t by_job_find(const struct by_job *table, struct resp_string name, unsigned hash)
{
    return table->slots[find_slot(table, name, hash)];
}

static uint8_t add_row(struct by_job *table, struct resp_string name)
{
    const char *known = table->count < BY_JOB_MOST ? known_jobs_find(name) : NULL;
    struct by_job_row *row = known ? calloc(1, sizeof *row + 2 * name.size + 1) : NULL;
    if (!row)
        return BY_JOB_OTHERS;
    row->size = name.size;
    for (size_t i = 0; i < name.size; i++)
        row->folded[i] = fold(name.bytes[i]);
    row->name = memcpy(row->folded + name.size, known, name.size + 1);
    table->rows[++table->count] = row;
    return (uint8_t)table->count;
}

struct metrics *by_job_place(struct by_job *table, const struct job *job)
{
    if (!job->handler->name)
        return &table->others;
    char room[JOB_NAME_ROOM];
    struct resp_string name = job->handler->name(job, room);
    uint8_t *number = &table->slots[find_slot(table, name, job_name_hash(name))];
    if (!*number)
        *number = add_row(table, name);
    return *number ? &table->rows[*number]->metrics : &table->others;
}

struct metrics by_job_total(const struct by_job *table)
{
    struct metrics total = table->others;
    for (unsigned number = 1; number <= table->count; number++) {
        const struct metrics *row = &table->rows[number]->metrics;
        for (size_t i = 0; i < METRICS_OUTCOMES; i++)
            total.outcomes[i] += row->outcomes[i];
        for (size_t i = 0; i < LATENCY_BUCKETS; i++)
            total.latencies[i] += row->latencies[i];
        total.latency_sum += row->latency_sum;
    }
    return total;
}
