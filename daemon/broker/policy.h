/* The broker's decisions that are arithmetic. Nothing here has state or does I/O. */
#pragma once

#include "conf/conf.h"

/* Work is measured in the nanoseconds that jobs of the same name have lately taken. */
enum {
    POLICY_SHARE_NS = 50000,       /* less work than this is not worth waking another worker for */
    POLICY_MAX_LOAD_NS = 1500000,  /* a worker with this much is given no more */
    POLICY_UNKNOWN_NS = 2000000,   /* the cost of a name that has not run: it goes alone */
    POLICY_TURN_NS = 16000,        /* a source's turn, while others wait */
    POLICY_WEIGHED_NS = 100000000, /* after this much work, a turn goes to the longest wait */
};

/* Seconds between forks of workers that keep failing. One that dies by itself sooner than this
 * after it was ready has failed too. */
#define POLICY_LONGEST_PAUSE 2.0

/* The cost to expect next. `known` is 0 before the first measurement. */
uint32_t policy_learn_cost(uint32_t known, uint32_t measured);

/* How many workers a pool needs while `demand` jobs run or wait. */
unsigned policy_workers_wanted(const struct conf_pool *pool, size_t demand);

/* How many jobs the pool's `ordinal`th worker, counting from 0, may run. The first ones get fewer,
 * each by its own amount, so that they are not all replaced at once. */
uint64_t policy_quota(const struct conf_pool *pool, uint64_t ordinal);

/* Seconds to wait after so many failures in a row. */
double policy_backoff(unsigned failures, double longest);

/* Whether to log the `count`th of a run of like failures: ever fewer of them are. */
bool policy_worth_logging(uint64_t count);

/* By how much `amount` is above `base`, or 0 if it is not. */
static inline uint64_t policy_excess(uint64_t amount, uint64_t base)
{
    return amount > base ? amount - base : 0;
}

enum policy_memory { POLICY_MEMORY_FINE, POLICY_MEMORY_RETIRE, POLICY_MEMORY_KILL };

/* A worker has grown by `growth`, of which `earlier` may be the doing of finished jobs. Past half
 * of the limit it is replaced, so that a job is killed only for what it has mostly done itself. */
enum policy_memory policy_judge_memory(uint64_t limit, uint64_t growth, uint64_t earlier);

/* The limit that a worker is judged by until it has been told to retire. It is lower where workers
 * copy what they read of a dataset of `copied_dataset` bytes, so that none comes to hold it all. */
uint64_t policy_usual_memory(uint64_t limit, uint64_t copied_dataset);

/* Seconds until the fastest writer could bring `growth` to the next verdict. */
double policy_memory_interval(uint64_t limit, uint64_t growth);

/* Whether `suspected` bytes beyond a known `growth` are half of the way to the next verdict. */
bool policy_must_weigh(uint64_t limit, uint64_t growth, uint64_t suspected);
