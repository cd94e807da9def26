#include "daemon/broker/workers/memory.h"

#include "daemon/broker/events.h"

#include <errno.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

#define IDLE_SECONDS 0.1 /* the least between checks of a worker that runs no job */

enum { REST_FACTOR = 10 }; /* one worker's weighings take a tenth of the broker's time at most */
enum { BASELINE_PRECISION = 1024 }; /* a baseline may be off by one such part of the limit */

void memory_init(struct memory_watch *watch)
{
    *watch = (struct memory_watch){.smaps = -1};
}

void memory_close(struct memory_watch *watch)
{
    if (watch->smaps >= 0)
        close(watch->smaps);
    memory_init(watch);
}

void memory_adopt_smaps(struct memory_watch *watch, int smaps)
{
    memory_close(watch);
    watch->smaps = smaps;
}

/* The workers of a set mostly start alike, and a glance costs a twentieth of a worker's start and
 * exit. So one that has the size of its precedent gets the same baseline. */
static bool follow_precedent(struct memory_precedent *precedent, uint64_t limit, pid_t worker,
                             uint64_t resident_bytes)
{
    uint64_t known = precedent->resident_bytes;
    if (known && resident_bytes &&
        policy_excess(known, resident_bytes) + policy_excess(resident_bytes, known) <=
            limit / BASELINE_PRECISION)
        return true;
    bool is_seen = family_glance_at_worker(worker, &precedent->glance);
    /* A worker that has died meanwhile has no memory. */
    precedent->resident_bytes = is_seen && precedent->glance.anonymous ? resident_bytes : 0;
    return is_seen;
}

bool memory_start(struct memory_watch *watch, uint64_t limit, uint64_t usual, pid_t worker,
                  const struct message_ready *start, struct memory_precedent *precedent)
{
    if (!limit)
        return true;
    /* The kernel drops a descriptor that the receiver has no room for. */
    errno = EMFILE;
    if (watch->smaps < 0 || !follow_precedent(precedent, usual, worker, start->resident_bytes))
        return false;
    watch->glance = precedent->glance;
    watch->limit = limit;
    watch->usual = usual;
    watch->baseline = watch->glance.anonymous;
    watch->glance.faults = start->faults;
    watch->glanced_at = events_now;
    watch->interval = policy_memory_interval(usual, 0);
    watch->grows_when_idle = true;
    return true;
}

double memory_due(const struct memory_watch *watch, uint64_t jobs, bool is_busy, double since)
{
    bool has_rested = jobs == watch->jobs && !watch->grows_when_idle;
    if (!watch->limit || (has_rested && !is_busy))
        return INFINITY;
    if (!is_busy && jobs == watch->jobs)
        return watch->glanced_at + fmax(watch->interval, IDLE_SECONDS);
    return (has_rested && since > watch->glanced_at ? since : watch->glanced_at) + watch->interval;
}

static void take_glance(struct memory_watch *watch, const struct family_glance *glance,
                        uint64_t jobs)
{
    uint64_t mapped = policy_excess(glance->resident, watch->glance.resident);
    uint64_t written =
        policy_excess(glance->faults, watch->glance.faults) * (uint64_t)getpagesize();
    watch->suspected += mapped > written ? mapped : written;
    watch->glance = *glance;
    /* A job's orphan may be too new for this glance, so one more follows the last job. */
    watch->grows_when_idle = !glance->is_alone || jobs != watch->jobs;
    if (jobs != watch->jobs)
        watch->earlier = watch->growth + watch->suspected;
    watch->jobs = jobs;
}

/* The limit that the next verdict comes from. */
static uint64_t next_limit(const struct memory_watch *watch)
{
    return watch->growth > watch->usual / 2 ? watch->limit : watch->usual;
}

enum policy_memory memory_check(struct memory_watch *watch, struct inheritance *inheritance,
                                pid_t worker, uint64_t jobs)
{
    struct family_glance glance;
    watch->glanced_at = events_now;
    if (!family_glance(inheritance, worker, &glance))
        return POLICY_MEMORY_FINE;
    take_glance(watch, &glance, jobs);
    watch->interval = policy_memory_interval(next_limit(watch), watch->growth + watch->suspected);
    if (!policy_must_weigh(next_limit(watch), watch->growth, watch->suspected))
        return POLICY_MEMORY_FINE;

    /* Time without a CPU must not count, or load would let workers grow unwatched. */
    clock_t began = clock();
    if (!family_weigh(inheritance, worker, watch->smaps, watch->baseline, &watch->growth))
        return POLICY_MEMORY_FINE;
    watch->suspected = 0;
    if (watch->earlier > watch->growth)
        watch->earlier = watch->growth;
    watch->interval = fmax(policy_memory_interval(next_limit(watch), watch->growth),
                           fmin(0.25, REST_FACTOR * (double)(clock() - began) / CLOCKS_PER_SEC));
    enum policy_memory verdict = policy_judge_memory(watch->limit, watch->growth, watch->earlier);
    return verdict == POLICY_MEMORY_FINE && watch->growth > watch->usual / 2 ? POLICY_MEMORY_RETIRE
                                                                             : verdict;
}
