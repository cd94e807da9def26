#include "daemon/broker/watch.h"

#include "daemon/broker/batch.h"
#include "daemon/broker/crew.h"
#include "daemon/broker/generation.h"
#include "daemon/broker/policy.h"
#include "daemon/util/log.h"
#include "daemon/util/process.h"

#include <math.h>

/* How long a job may wait to start: behind another, and in a worker that does not wake up. The
 * second is longer since a near timer makes each of the broker's sleeps dearer. */
#define BEHIND_SECONDS 0.002
#define ASLEEP_SECONDS 0.02
#define FORK_SECONDS 10.0 /* for the master to answer */
#define EXIT_SECONDS 1.0  /* for a worker to exit, or its master to say that it has */

enum { MAX_DESCENDANT_DEPTH = 8 };

static double patience(const struct child *child)
{
    return child->batch.count > 1 ? BEHIND_SECONDS : ASLEEP_SECONDS;
}

/* Lowers *delay to what is left of `limit`, which is 0 for none, since the child's last change. */
static void heed(double *delay, const struct child *child, double limit)
{
    if (limit && child->since + limit - broker.now < *delay)
        *delay = child->since + limit - broker.now;
}

static double time_to_exit(const struct child *child)
{
    return child->has_retired ? child->crew->conf->exit_timeout ?: INFINITY : EXIT_SECONDS;
}

void watch_schedule(struct child *child)
{
    const struct conf_pool *conf = child->crew->conf;
    double delay = INFINITY;
    if (child->lost || child->state == CHILD_STOPPING) {
        heed(&delay, child, time_to_exit(child));
    } else if (child->state == CHILD_STARTING) {
        heed(&delay, child, child->pid ? 0 : FORK_SECONDS);
        heed(&delay, child, conf->start_timeout);
    } else if (child->state == CHILD_IDLE) {
        heed(&delay, child, buffer_is_large(&child->batch.inbox) ? BUFFER_KEEP_MS / 1e3 : 0);
    } else if (child->state == CHILD_BUSY) {
        if (!child->batch.taken_back && (child->batch.count > 1 || !child->batch.has_begun))
            delay = patience(child);
        heed(&delay, child, conf->timeout);
        heed(&delay, child, child->slow_jobs > child->jobs ? 0 : conf->slow_job);
    }
    /* It has not grown while it was idle, so the interval starts with its next job. */
    if (child->memory.jobs == child->jobs && child->memory.due < child->since)
        child->memory.due = child->since + child->memory.interval;
    bool may_grow = child->state == CHILD_BUSY ||
                    (child->state == CHILD_IDLE && child->memory.jobs != child->jobs);
    if (conf->max_memory && may_grow && !child->lost && child->memory.due - broker.now < delay)
        delay = child->memory.due - broker.now;
    if (delay < INFINITY)
        broker_wake_within(&child->timer, delay);
}

void watch_take_baseline(struct child *child)
{
    uint64_t limit = child->crew->conf->max_memory;
    if (!limit)
        return;
    child->memory.baseline = process_private_bytes(child->pid);
    child->memory.interval = policy_memory_interval(limit, 0);
}

struct weighing {
    uint64_t baseline, growth;
    int depth;
};

/* A forked descendant starts with the worker's pages, so the baseline is taken from each. */
static void weigh(pid_t pid, void *context)
{
    struct weighing *weighing = context;
    uint64_t bytes = process_private_bytes(pid);
    weighing->growth += bytes > weighing->baseline ? bytes - weighing->baseline : 0;
    if (weighing->depth++ < MAX_DESCENDANT_DEPTH)
        process_each_child(pid, weigh, weighing);
    weighing->depth--;
}

/* Takes back the jobs behind the running one, and tells whether that one is still running. */
static bool corner(struct child *child)
{
    uint64_t jobs = child->jobs;
    batch_withdraw(child);
    return child->state == CHILD_BUSY && child->jobs == jobs;
}

static void check_memory(struct child *child)
{
    uint64_t limit = child->crew->conf->max_memory;
    if (!limit || broker.now < child->memory.due)
        return;
    struct weighing weighing = {.baseline = child->memory.baseline};
    weigh(child->pid, &weighing);
    if (child->memory.jobs != child->jobs)
        child->memory.earlier = weighing.growth;
    child->memory.jobs = child->jobs;
    child->memory.interval = policy_memory_interval(limit, weighing.growth);
    child->memory.due = broker.now + child->memory.interval;

    enum policy_memory verdict = policy_judge_memory(limit, weighing.growth, child->memory.earlier);
    if (verdict == POLICY_MEMORY_FINE)
        return;
    if (corner(child) && verdict == POLICY_MEMORY_KILL)
        child_kill(child, OUTCOME_CRASHED,
                   "was killed for its memory, which grew by %s, past max_memory (%s)",
                   process_describe_bytes(weighing.growth).text,
                   process_describe_bytes(limit).text);
    else
        child_retire(child);
}

static void check_job(struct child *child)
{
    const struct conf_pool *conf = child->crew->conf;
    const struct request *unstarted = batch_first_unstarted(child);
    child->batch.has_begun = !unstarted;
    if (unstarted && broker.now - unstarted->handed_at >= patience(child))
        batch_withdraw(child);

    if (conf->timeout && broker.now - child->since >= conf->timeout && corner(child)) {
        child_kill(child, OUTCOME_TIMEOUT, "was killed for taking longer than the timeout of %g s",
                   conf->timeout);
    } else if (conf->slow_job && broker.now - child->since >= conf->slow_job &&
               child->slow_jobs <= child->jobs) {
        child->slow_jobs = child->jobs + 1;
        struct resp_string name = batch_running_name(child);
        if (!name.size)
            return;
        log_print(LOG_WARNING, "[pool:%s] slow job %.*s: worker %d has run it for over %g s",
                  conf->name, (int)name.size, name.bytes, child->pid, conf->slow_job);
        kill(child->pid, PROCESS_STACK_SIGNAL);
    }
}

static void check_start(struct child *child)
{
    double elapsed = broker.now - child->since, limit = child->crew->conf->start_timeout;
    if (!child->pid && elapsed >= FORK_SECONDS)
        generation_fail(child->crew->generation, "the master has not answered for %g s", elapsed);
    else if (limit && elapsed >= limit)
        child_kill(child, OUTCOME_TIMEOUT, "was not ready within start_timeout (%g s)", limit);
    else
        watch_schedule(child);
}

void watch_on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct child *child = timer->data;
    if (child->state == CHILD_BUSY)
        batch_collect(child);
    if (child->lost || child->state == CHILD_STOPPING) {
        if (broker.now - child->since < time_to_exit(child))
            watch_schedule(child);
        else if (child_is_exiting(child))
            child_kill(child, OUTCOME_TIMEOUT, "did not exit within exit_timeout (%g s)",
                       child->crew->conf->exit_timeout);
        else if (child->state == CHILD_STOPPING)
            child_kill_process(child);
        else
            child_kill(child, OUTCOME_CRASHED, "has died, and its master does not say how");
    } else if (child->state == CHILD_STARTING) {
        check_start(child);
    } else {
        check_memory(child);
        if (child->state == CHILD_BUSY)
            check_job(child);
        if (child->state == CHILD_IDLE && broker.now - child->since >= BUFFER_KEEP_MS / 1e3)
            buffer_free(&child->batch.inbox);
        watch_schedule(child);
    }
}
