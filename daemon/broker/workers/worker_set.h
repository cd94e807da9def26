/* The workers that one generation has for one pool: how many there are, and when they are replaced.
 * It does not know where their jobs come from. */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/workers/deaths.h"
#include "daemon/broker/workers/master_link.h"
#include "daemon/broker/workers/worker.h"
#include "daemon/broker/workers/worker_log.h"

struct worker_set {
    const struct conf *conf;
    const struct conf_pool *pool; /* conf->pools[index] */
    size_t index;
    struct master_link *master;
    struct batch_terms terms;
    struct roster roster;
    struct deaths deaths;
    struct memory_precedent precedent;
    struct rate_limit error_limit;
    struct due_workers due;
    ev_timer timer;
};

/* `conf` and `master` must outlast it. `give_back` gets each job that a worker will not start. */
void worker_set_init(struct worker_set *set, const struct conf *conf, size_t index,
                     struct master_link *master,
                     void (*give_back)(struct batch_terms *terms, struct job *job));

/* Once its master has gone: frees the workers, and fails their running jobs with `cause`. */
void worker_set_destroy(struct worker_set *set, const char *cause);

/* A worker's number for its master is its ordinal and its set in one. */
static inline uint64_t worker_set_number(const struct worker_set *set, uint64_t ordinal)
{
    return ordinal * set->conf->pool_count + set->index;
}

static inline size_t worker_set_index_of(const struct conf *conf, uint64_t number)
{
    return number % conf->pool_count;
}

struct worker *worker_set_find(const struct worker_set *set, uint64_t number);

/* Whether any of its workers' timers has fired, and acting on those. */
bool worker_set_has_due(const struct worker_set *set);
void worker_set_check_due(struct worker_set *set);

enum worker_set_goal {
    WORKER_SET_PROVE,  /* show that it can start, and then grow with the demand */
    WORKER_SET_SERVE,  /* grow and shrink with the demand */
    WORKER_SET_DRAIN,  /* fork only for jobs that find no worker */
    WORKER_SET_RETIRE, /* no job will come any more */
};

/* Starts and retires workers. `demand` is as dispatch_run gives it. */
void worker_set_resize(struct worker_set *set, enum worker_set_goal goal, size_t demand);

/* Whether as many workers have been ready as the pool starts with. */
bool worker_set_is_ready(const struct worker_set *set);

/* Whether it has a worker, or had one and is not failing to start the next. */
bool worker_set_can_serve(const struct worker_set *set);

/* Whether a worker that has retired is still at work. */
bool worker_set_is_running_exit_hooks(const struct worker_set *set);

/* Why it should be given up, if it keeps failing to start a worker and none runs a job; or NULL. */
const char *worker_set_start_failure(const struct worker_set *set);

/* Kills each worker whose running job `is_doomed`, with a TIMEOUT in those words. */
void worker_set_abort_jobs(struct worker_set *set,
                           bool (*is_doomed)(const struct job *job, const void *context),
                           const void *context, const char *words);
