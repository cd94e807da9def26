/* One master, the dataset that it builds, and its workers for each pool.
 *
 *     BUILDING -> STARTING -> SERVING -> DRAINING
 *     any of them -> ENDING, once its master is killed -> ENDED, once that is reaped
 *
 * STARTING lasts until every pool's workers are ready. reload.c decides on the next two moves. */
#pragma once

#include "daemon/broker/sched/fence.h"
#include "daemon/broker/sched/known_jobs.h"
#include "daemon/broker/workers/worker_set.h"
#include "daemon/util/temporaries.h"

enum generation_state {
    GENERATION_BUILDING,
    GENERATION_STARTING,
    GENERATION_SERVING,
    GENERATION_DRAINING,
    GENERATION_ENDING,
    GENERATION_ENDED,
};

/* What a generation has for one pool: workers, and the lane by which jobs reach them. */
struct crew {
    struct worker_set workers;
    struct lane lane;
};

/* `cause` is empty  =>  it has not ended, or its end was planned */
struct generation {
    TAILQ_ENTRY(generation) in_all;
    unsigned number;
    enum generation_state state;
    const struct conf *conf; /* held for its whole life */
    struct crew *crews;      /* one for each pool of conf */
    struct master_link master;
    struct temporaries temporaries;
    struct known_jobs jobs;
    double began, done_at;
    bool was_lost; /* its socket closed before the broker had ended it */

    char step[128]; /* of the build */
    double progress;
    struct generation_table {
        uint64_t rows, file_time;
    } * tables;
    char cause[MESSAGE_TEXT_MAX + 256];

    ev_io socket;
    ev_timer timer;
};

/* The oldest comes first. */
TAILQ_HEAD(generation_list, generation);
extern struct generation_list generations;

/* If the master cannot be started, the generation is ENDED. NULL when memory has run out. */
struct generation *generation_start(const struct conf *conf, unsigned number);

/* Acts on deadlines, dispatches jobs, sizes the crews, and ends a draining generation that is done.
 */
void generation_tend(struct generation *generation);
bool generation_is_ready(const struct generation *generation);

void generation_serve(struct generation *generation);

/* One that is still building ends at once. */
void generation_drain(struct generation *generation);

/* Kills the master. */
void generation_fail(struct generation *generation, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* NULL unless `pid` is a master that has not been reaped. */
struct generation *generation_of_master(pid_t pid);
void generation_reaped(struct generation *generation, int status);

/* Frees an ENDED generation whose lanes are closed. Its running jobs fail. */
void generation_destroy(struct generation *generation);

/* Ends every job from this queue that any generation holds, once the queue's lane is closed. */
void generation_abort_jobs(const struct queue *queue, const char *words_if_running,
                           const char *cause_if_not);
