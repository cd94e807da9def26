/* Prints the nanoseconds that the broker needs to count one job in its row. */
#include "daemon/broker/sched/by_job.h"
#include "daemon/broker/sched/known_jobs.h"
#include "daemon/util/clock.h"
#include "daemon/util/job_name.h"
#include "tests/bench/random.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

enum { JOBS = 20 * 1000 * 1000, PIPELINE = 32 };

static struct resp_string current;

static struct resp_string name_of(const struct job *job, char room[JOB_NAME_ROOM])
{
    (void)job, (void)room;
    return current;
}

int main(void)
{
    static const struct job_handler handler = {.name = name_of};
    static char names[BY_JOB_MOST][8];
    static struct by_job table;
    static struct known_jobs known;
    for (unsigned i = 0; i < BY_JOB_MOST; i++) {
        snprintf(names[i], sizeof names[i], "job%u", i);
        known_jobs_add(&known, names[i]);
    }

    struct job job = {.handler = &handler};
    uint64_t seed = 1;
    double start = clock_seconds();
    for (unsigned batch = 0; batch < JOBS / PIPELINE; batch++) {
        const char *name = names[random_below(&seed, BY_JOB_MOST)];
        current = (struct resp_string){name, strlen(name)};
        /* The scheduler needs the hash in any case. */
        unsigned hash = job_name_hash(current);
        double latency = (double)random_below(&seed, 2000) / 1e6;
        for (unsigned i = 0; i < PIPELINE; i++) {
            job.row = by_job_find(&table, current, hash);
            by_job_count(&table, &job, OUTCOME_OK, latency + i / 1e6);
        }
    }
    double seconds = clock_seconds() - start;
    if (table.count != BY_JOB_MOST || by_job_total(&table).outcomes[OUTCOME_OK] != JOBS)
        errx(1, "the jobs were miscounted");
    printf("%g\n", 1e9 * seconds / JOBS);
    return 0;
}
