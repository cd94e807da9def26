#include "daemon/broker/workers/watchdog.h"

#include "daemon/broker/workers/handover.h"
#include "daemon/broker/workers/worker_set.h"
#include "daemon/util/describe.h"
#include "daemon/util/job_name.h"

#include <stdio.h>

/* Takes back the jobs behind the running one, and tells whether that one is still running. */
static bool isolate_running_job(struct worker *worker)
{
    uint64_t answered = worker->batch.answered;
    if (worker->state == WORKER_BUSY)
        handover_withdraw(worker);
    return worker->state == WORKER_BUSY && worker->batch.answered == answered;
}

static void kill_for_memory(struct worker *worker)
{
    char what[256];
    snprintf(what, sizeof what, "was killed for its memory, which grew by %s, past max_memory (%s)",
             describe_bytes(worker->memory.growth).text, describe_bytes(worker->memory.limit).text);
    worker_kill_after_stack(worker, OUTCOME_CRASHED, what);
}

static void check_memory(struct worker *worker)
{
    struct memory_watch *memory = &worker->memory;
    if (events_now < deadlines_memory_check(worker))
        return;
    enum policy_memory verdict = memory_check(memory, &worker->set->master->inheritance,
                                              worker->process.pid, worker->batch.answered);
    if (verdict == POLICY_MEMORY_FINE)
        return;
    bool is_growing = worker->state == WORKER_EXITING || isolate_running_job(worker);
    if (is_growing && verdict == POLICY_MEMORY_KILL)
        kill_for_memory(worker);
    else
        worker_retire(worker);
}

static void log_slow_job(struct worker *worker)
{
    const struct conf_pool *pool = worker->set->pool;
    const struct job *job = TAILQ_FIRST(&worker->batch.jobs);
    char name[JOB_NAME_MAX + 1];
    job->handler->describe(job, name, sizeof name);
    log_print(LOG_WARNING, "[pool:%s] slow job %s: worker %d has run it for over %g s", pool->name,
              name, worker->process.pid, pool->slow_job);
    deadlines_note_slow_job(worker);
}

static void take_back_stuck_jobs(struct worker *worker)
{
    const struct job *unstarted = batch_first_unstarted(&worker->batch);
    if (unstarted && events_now - unstarted->handed_at >= deadlines_patience(worker))
        handover_withdraw(worker);
}

static bool is_overdue(const struct worker *worker)
{
    return events_now >= deadlines_end_of_state(worker);
}

static void kill_for_timeout(struct worker *worker)
{
    char what[96];
    snprintf(what, sizeof what, "was killed for taking longer than the timeout of %g s",
             worker->set->pool->timeout);
    worker_kill_after_stack(worker, OUTCOME_TIMEOUT, what);
}

static void end_overdue(struct worker *worker)
{
    const struct conf_pool *pool = worker->set->pool;
    switch (worker->state) {
    case WORKER_STARTING:
        worker_kill(worker, OUTCOME_TIMEOUT, "was not ready within start_timeout (%g s)",
                    pool->start_timeout);
        break;
    case WORKER_BUSY:
        if (isolate_running_job(worker) && is_overdue(worker))
            kill_for_timeout(worker);
        break;
    case WORKER_LOST:
        worker_kill(worker, OUTCOME_CRASHED, "has died, and its master does not say how");
        break;
    case WORKER_EXITING:
        /* One whose socket has closed has most likely ended, and its master has yet to say so. */
        if (ev_is_active(&worker->socket))
            worker_kill(worker, OUTCOME_TIMEOUT, "did not exit within exit_timeout (%g s)",
                        pool->exit_timeout);
        else
            pidfd_signal(&worker->process, SIGKILL);
        break;
    default:
        pidfd_signal(&worker->process, SIGKILL);
    }
}

void watchdog_check(struct worker *worker)
{
    if (worker->state == WORKER_BUSY)
        handover_collect(worker);
    check_memory(worker);
    if (worker->state == WORKER_BUSY)
        take_back_stuck_jobs(worker);
    if (is_overdue(worker))
        worker_read_messages(worker);
    if (is_overdue(worker))
        end_overdue(worker);
    if (events_now >= deadlines_slow_job(worker))
        log_slow_job(worker);
    deadlines_arm(worker);
}
