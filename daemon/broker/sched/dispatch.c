#include "daemon/broker/sched/dispatch.h"

#include "daemon/broker/events.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/workers/handover.h"

/* The work that is ahead of a job given to this busy worker. One that is overdue has more than was
 * thought. */
static uint64_t work_ahead(const struct worker *worker)
{
    uint64_t running_ns = (uint64_t)((events_now - worker->batch.progress_at) * 1e9);
    return running_ns > worker->batch.load ? running_ns : worker->batch.load;
}

/* A slow job gains nothing by waiting in a batch. While it waits in the queue, a source of quick
 * jobs whose batch has just ended can still get ahead of it. */
static bool can_join_batch(struct worker *worker, const struct job *job, uint32_t cost)
{
    return cost < POLICY_UNKNOWN_NS && worker->use == WORKER_SERVING &&
           batch_can_take(&worker->batch, job);
}

static struct worker *choose(struct lane *lane, struct worker_set *set, const struct job *job,
                             size_t *demand)
{
    struct roster *roster = &set->roster;
    uint32_t cost = batch_expected_cost(&set->terms, job);
    struct worker *lightest = NULL, *worker;
    uint64_t least = POLICY_MAX_LOAD_NS;
    TAILQ_FOREACH (worker, &roster->in_state[WORKER_BUSY], in_state)
        if (work_ahead(worker) < least && can_join_batch(worker, job, cost)) {
            lightest = worker;
            least = work_ahead(worker);
        }
    if (least < POLICY_SHARE_NS)
        return lightest;
    if (roster->counts[WORKER_IDLE] && roster_running(roster) < set->pool->max_workers)
        return TAILQ_LAST(&roster->in_state[WORKER_IDLE], worker_list);
    if (!*demand)
        *demand = roster_running(roster) + (lane->queue ? lane->queue->waiting : lane->kept_count);
    return lightest;
}

/* Gives the worker one share of the work, starting with `job`. */
static void fill(struct lane *lane, struct worker_set *set, struct worker *worker, struct job *job)
{
    uint64_t goal = worker->batch.load + POLICY_SHARE_NS;
    uint32_t cost = batch_expected_cost(&set->terms, job);
    do {
        fence_pass(lane, job, cost);
        worker_give(worker, job);
        if (worker->batch.load >= goal || !(job = fence_peek(lane)))
            break;
        cost = batch_expected_cost(&set->terms, job);
    } while (can_join_batch(worker, job, cost));
    handover_send(worker);
}

size_t dispatch_run(struct lane *lane, struct worker_set *set)
{
    size_t demand = 0;
    struct worker *worker;
    for (struct job *job; (job = fence_peek(lane)) && (worker = choose(lane, set, job, &demand));)
        fill(lane, set, worker, job);
    return demand;
}
