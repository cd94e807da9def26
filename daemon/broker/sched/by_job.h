/* A pool's metrics, in one row for each job name. A job is counted once, in its row, and the pool's
 * totals are the sum of the rows. All zeros is an empty table. */
#pragma once

#include "daemon/broker/sched/metrics.h"
#include "ipc/resp_request.h"

/* Row 0 has the names that no job has, and those that came when the table was full. */
enum { BY_JOB_OTHERS = 0, BY_JOB_MOST = 255, BY_JOB_SLOTS = 1024 };

struct by_job_row {
    struct metrics metrics;
    const char *name; /* as its job spells it */
    size_t size;
    char folded[]; /* the name in lower case */
};

/* rows[1] to rows[count] are not NULL, and each has one slot */
struct by_job {
    struct metrics others;
    unsigned count;
    uint8_t slots[BY_JOB_SLOTS]; /* rows' numbers, by job_name_hash, with linear probing */
    struct by_job_row *rows[BY_JOB_MOST + 1];
};

void by_job_free(struct by_job *table);

/* The row that a name has already, or BY_JOB_OTHERS. `hash` is its job_name_hash. */
uint8_t by_job_find(const struct by_job *table, struct resp_string name, unsigned hash);

/* The metrics for a job that has no row yet. Its name gets one if it is known (known_jobs.h). */
struct metrics *by_job_place(struct by_job *table, const struct job *job);

static inline void by_job_count(struct by_job *table, const struct job *job, enum outcome outcome,
                                double seconds)
{
    metrics_count(job->row ? &table->rows[job->row]->metrics : by_job_place(table, job), outcome,
                  seconds);
}

struct metrics by_job_total(const struct by_job *table);
