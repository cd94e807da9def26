#include "daemon/broker/sched/fence.h"

#include "daemon/broker/container.h"
#include "daemon/broker/events.h"
#include "daemon/broker/invariant.h"
#include "daemon/broker/sched/source.h"

#define LOST_CAUSE "the generation that this job had to run on has ended"
#define FLOODED_CAUSE \
    "unread replies have filled max_client_buffer or max_total_buffer during a reload"

void fence_init_lane(struct lane *lane, unsigned generation)
{
    *lane = (struct lane){.generation = generation};
    TAILQ_INIT(&lane->kept);
}

void fence_open_lane(struct lane *lane, struct queue *queue)
{
    INVARIANT(!lane->queue && !lane->kept_count && LIST_EMPTY(&lane->pinned));
    lane->queue = queue;
}

static void keep(struct lane *lane, struct job *job)
{
    TAILQ_INSERT_TAIL(&lane->kept, job, in_list);
    lane->kept_count++;
}

static struct job *unkeep(struct lane *lane, struct job *job)
{
    TAILQ_REMOVE(&lane->kept, job, in_list);
    lane->kept_count--;
    return job;
}

static void pin(struct lane *lane, struct source *source)
{
    source->fence.pinned = lane;
    LIST_INSERT_HEAD(&lane->pinned, &source->fence, in_pinned);
    source->on_pinned(source);
    events_hurry();
}

void fence_unpin(struct fence *fence)
{
    if (!fence->pinned)
        return;
    LIST_REMOVE(fence, in_pinned);
    fence->pinned = NULL;
    events_hurry();
}

void fence_close_lane(struct lane *lane)
{
    struct backlog *backlog;
    TAILQ_FOREACH (backlog, &lane->queue->backlogs, in_queue) {
        struct source *source = CONTAINER_OF(backlog, struct source, backlog);
        const struct fence *fence = &source->fence;
        while (backlog->next && backlog->next->group < fence->handed)
            keep(lane, queue_take_from(backlog));
        if (source->open_group < fence->handed && !fence->pinned)
            pin(lane, source);
    }
    lane->queue = NULL;
}

bool fence_lane_is_done(const struct lane *lane)
{
    return !lane->queue && !lane->kept_count && LIST_EMPTY(&lane->pinned);
}

void fence_admit(struct job *job)
{
    struct source *source = job->source;
    const struct fence *fence = &source->fence;
    bool is_lost = job->group < fence->lost;
    queue_add(&source->backlog, job, is_lost || fence->pinned ? JOB_TAKEN : JOB_WAITING);
    if (is_lost)
        job->handler->fail(job, OUTCOME_OVERLOADED, LOST_CAUSE);
    else if (fence->pinned)
        keep(fence->pinned, job);
}

static void put_back(struct job *job)
{
    if (job->source->state == SOURCE_CLOSED)
        job->handler->fail(job, OUTCOME_DROPPED, NULL);
    else
        queue_put_back(&job->source->backlog, job);
}

void fence_give_back(struct lane *lane, struct job *job)
{
    if (lane->queue) {
        put_back(job);
        return;
    }
    job->state = JOB_TAKEN;
    TAILQ_INSERT_HEAD(&lane->kept, job, in_list);
    lane->kept_count++;
}

/* Newer data is in order only if no later job, and none of the job's group, has seen this lane's.
 * Nor may a later job have gone to a newer generation, which could be older than the next. */
static bool may_run_on_newer_data(const struct lane *lane, const struct job *job)
{
    const struct fence *fence = &job->source->fence;
    return fence->generation <= lane->generation && job->group >= fence->answered;
}

void fence_end_lane(struct lane *lane)
{
    INVARIANT(!lane->queue);
    for (struct fence *fence; (fence = LIST_FIRST(&lane->pinned));) {
        fence->lost = fence->answered;
        fence_unpin(fence);
    }
    while (lane->kept_count) {
        struct job *job = unkeep(lane, TAILQ_FIRST(&lane->kept));
        if (may_run_on_newer_data(lane, job))
            put_back(job);
        else
            job->handler->fail(job, OUTCOME_OVERLOADED, LOST_CAUSE);
    }
}

void fence_refuse_kept(struct lane *lane, const struct queue *queue, const char *cause)
{
    /* A lane has only ever had one queue. */
    for (struct job *job; (job = TAILQ_FIRST(&lane->kept)) && job->source->backlog.queue == queue;)
        job->handler->fail(unkeep(lane, job), OUTCOME_OVERLOADED, cause);
}

struct job *fence_peek(struct lane *lane)
{
    if (lane->queue)
        return queue_peek(lane->queue);
    /* Kept jobs hold a whole generation up, so they do not wait for a client to read. */
    struct job *job;
    while ((job = TAILQ_FIRST(&lane->kept)) && job->source->state != SOURCE_OPEN)
        job->handler->fail(unkeep(lane, job),
                           job->source->state == SOURCE_CLOSED ? OUTCOME_DROPPED
                                                               : OUTCOME_OVERLOADED,
                           FLOODED_CAUSE);
    return job;
}

void fence_pass(struct lane *lane, struct job *job, uint32_t cost)
{
    struct fence *fence = &job->source->fence;
    if (lane->queue)
        queue_take(lane->queue, cost);
    else
        unkeep(lane, job)->cost = cost;
    job->state = JOB_HANDED;
    if (fence->handed <= job->position)
        fence->handed = job->position + 1;
    if (fence->generation < lane->generation)
        fence->generation = lane->generation;
}
