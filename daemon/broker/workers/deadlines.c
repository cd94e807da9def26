#include "daemon/broker/workers/deadlines.h"

#include "daemon/broker/workers/worker_set.h"

#include <math.h>

/* How long a job may wait to start: behind another, and in a worker that does not wake up. The
 * second is longer since a near timer makes each of the broker's sleeps dearer. */
#define BEHIND_SECONDS 0.002
#define ASLEEP_SECONDS 0.02
#define STALLED_SECONDS 0.01   /* between looks for room for a reply */
#define LAST_STACK_SECONDS 0.5 /* for a worker to log its stack and kill itself */
#define DYING_SECONDS 1.0      /* for a worker to go, or its master to say that it has */

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct worker *worker = timer->data;
    if (!worker->deadlines.is_due)
        LIST_INSERT_HEAD(&worker->set->due, worker, deadlines.in_due);
    worker->deadlines.is_due = true;
}

void deadlines_init(struct worker *worker)
{
    ev_init(&worker->deadlines.timer, on_timer);
    worker->deadlines.timer.data = worker;
}

static void clear_due(struct worker *worker)
{
    if (worker->deadlines.is_due)
        LIST_REMOVE(worker, deadlines.in_due);
    worker->deadlines.is_due = false;
}

void deadlines_stop(struct worker *worker)
{
    ev_timer_stop(EV_DEFAULT_UC, &worker->deadlines.timer);
    clear_due(worker);
}

struct worker *deadlines_take_due(struct due_workers *due)
{
    struct worker *worker = LIST_FIRST(due);
    if (worker)
        clear_due(worker);
    return worker;
}

/* A limit of 0 is none. */
static double after(double start, double limit)
{
    return limit ? start + limit : INFINITY;
}

double deadlines_end_of_state(const struct worker *worker)
{
    const struct conf_pool *pool = worker->set->pool;
    const struct batch *batch = &worker->batch;
    switch (worker->state) {
    case WORKER_STARTING:
        return after(worker->since, pool->start_timeout);
    case WORKER_IDLE:
        return INFINITY;
    case WORKER_BUSY:
        if (worker->stopping.words)
            return worker->stopping.since + LAST_STACK_SECONDS;
        if (batch_is_stalled(batch))
            return INFINITY;
        return batch->count ? TAILQ_FIRST(&batch->jobs)->deadline
                            : after(batch->progress_at, pool->timeout);
    case WORKER_EXITING:
        return after(worker->since, pool->exit_timeout);
    default:
        return worker->since + DYING_SECONDS;
    }
}

double deadlines_slow_job(const struct worker *worker)
{
    const struct batch *batch = &worker->batch;
    if (worker->state != WORKER_BUSY || !batch->count || batch_is_stalled(batch) ||
        worker->deadlines.slow_jobs > batch->answered)
        return INFINITY;
    return after(batch->progress_at, worker->set->pool->slow_job);
}

void deadlines_note_slow_job(struct worker *worker)
{
    worker->deadlines.slow_jobs = worker->batch.answered + 1;
}

double deadlines_memory_check(const struct worker *worker)
{
    if (worker->state == WORKER_LOST || worker->state == WORKER_KILLED || worker->stopping.words)
        return INFINITY;
    return memory_due(&worker->memory, worker->batch.answered, worker->state != WORKER_IDLE,
                      worker->since);
}

double deadlines_patience(const struct worker *worker)
{
    if (worker->batch.count > 1)
        return BEHIND_SECONDS;
    /* In a pool of one, no other worker may run the job until this one has woken. */
    return worker->set->pool->max_workers > 1 ? ASLEEP_SECONDS : INFINITY;
}

static double sooner(double one, double other)
{
    return one < other ? one : other;
}

void deadlines_arm(struct worker *worker)
{
    double time = deadlines_end_of_state(worker);
    /* A worker that has been killed and does not go is killed again from time to time. */
    if (worker->state >= WORKER_EXITING && time <= events_now)
        time = events_now + DYING_SECONDS;
    time = sooner(time, deadlines_memory_check(worker));
    if (worker->state == WORKER_BUSY) {
        const struct batch *batch = &worker->batch;
        time = sooner(time, deadlines_slow_job(worker));
        if (batch->state == BATCH_OPEN || (batch->state == BATCH_BEGUN && batch->count > 1))
            time = sooner(time, events_now + deadlines_patience(worker));
        if (batch_is_stalled(batch))
            time = sooner(time, events_now + STALLED_SECONDS);
    }
    if (time < INFINITY)
        events_wake_within(&worker->deadlines.timer, time - events_now);
}
