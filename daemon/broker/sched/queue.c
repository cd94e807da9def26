#include "daemon/broker/sched/queue.h"

#include "daemon/broker/container.h"
#include "daemon/broker/events.h"
#include "daemon/broker/invariant.h"
#include "daemon/broker/policy.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static struct backlog *backlog_of(struct turn_taker *taker)
{
    return taker ? CONTAINER_OF(taker, struct backlog, turn) : NULL;
}

static struct backlog *first_in_line(const struct queue *queue)
{
    return backlog_of(TAILQ_FIRST(&queue->turns.line));
}

static struct backlog *next_in_line(const struct backlog *backlog)
{
    return backlog_of(TAILQ_NEXT(&backlog->turn, in_line));
}

static bool can_start_a_job(const struct backlog *backlog)
{
    if (!backlog->next || backlog->flow == FLOW_PAUSED)
        return false;
    return backlog->flow == FLOW_OPEN || backlog->next == TAILQ_FIRST(&backlog->jobs);
}

static void join_line(struct backlog *backlog)
{
    turns_join(&backlog->queue->turns, &backlog->turn);
    backlog->queue->has_newcomers = true;
    backlog->waiting_since = events_now;
}

/* Puts the backlog in line or takes it out, by whether it has a job that may start. */
static inline void review(struct backlog *backlog)
{
    bool is_in_line = backlog->turn.slot;
    if (is_in_line == can_start_a_job(backlog))
        return;
    if (is_in_line)
        turns_leave(&backlog->queue->turns, &backlog->turn);
    else
        join_line(backlog);
}

void queue_init(struct queue *queue)
{
    *queue = (struct queue){0};
    TAILQ_INIT(&queue->backlogs);
    turns_init(&queue->turns);
}

void queue_free(struct queue *queue)
{
    INVARIANT(TAILQ_EMPTY(&queue->backlogs) && !queue->waiting);
    turns_free(&queue->turns);
    by_job_free(&queue->by_job);
}

bool queue_enter(struct queue *queue, struct backlog *backlog)
{
    if (!turns_add_member(&queue->turns))
        return false;
    *backlog = (struct backlog){.queue = queue};
    TAILQ_INIT(&backlog->jobs);
    TAILQ_INSERT_TAIL(&queue->backlogs, backlog, in_queue);
    return true;
}

void queue_leave(struct backlog *backlog)
{
    INVARIANT(TAILQ_EMPTY(&backlog->jobs) && !backlog->turn.slot);
    TAILQ_REMOVE(&backlog->queue->backlogs, backlog, in_queue);
    turns_remove_member(&backlog->queue->turns);
}

void queue_set_flow(struct backlog *backlog, enum flow flow)
{
    backlog->flow = flow;
    review(backlog);
}

void queue_mark_idle(struct backlog *backlog)
{
    backlog->is_being_served = false;
}

static void make_wait(struct backlog *backlog, struct job *job)
{
    job->state = JOB_WAITING;
    backlog->waiting++;
    backlog->queue->waiting++;
    if (!backlog->next || job->position < backlog->next->position) {
        backlog->next = job;
        review(backlog);
    }
}

void queue_add(struct backlog *backlog, struct job *job, enum job_state state)
{
    job->submitted_at = events_now;
    job->cost = 0;
    job->state = state;
    TAILQ_INSERT_TAIL(&backlog->jobs, job, in_source);
    if (state == JOB_WAITING)
        make_wait(backlog, job);
    else
        backlog->taken++;
}

struct job *queue_take_from(struct backlog *backlog)
{
    struct job *job = backlog->next, *next = NULL;
    job->state = JOB_TAKEN;
    backlog->taken++;
    backlog->queue->waiting--;
    if (--backlog->waiting)
        for (next = TAILQ_NEXT(job, in_source); next->state != JOB_WAITING;)
            next = TAILQ_NEXT(next, in_source);
    backlog->next = next;
    review(backlog);
    return job;
}

struct job *queue_peek(const struct queue *queue)
{
    const struct backlog *backlog = backlog_of(turns_next(&queue->turns));
    return backlog ? backlog->next : NULL;
}

void queue_take(struct queue *queue, uint32_t cost)
{
    struct backlog *backlog = backlog_of(turns_next(&queue->turns));
    turns_spend(&queue->turns, cost);
    queue_take_from(backlog)->cost = cost;
}

void queue_put_back(struct backlog *backlog, struct job *job)
{
    INVARIANT(job->state != JOB_WAITING);
    backlog->taken--;
    turns_correct(&backlog->queue->turns, &backlog->turn, -(int64_t)job->cost);
    job->cost = 0;
    make_wait(backlog, job);
}

void queue_finish(struct backlog *backlog, struct job *job, enum outcome outcome, uint32_t cost)
{
    INVARIANT(job->state != JOB_WAITING);
    struct queue *queue = backlog->queue;
    TAILQ_REMOVE(&backlog->jobs, job, in_source);
    backlog->taken--;
    backlog->waiting_since = events_now;
    backlog->is_being_served |= outcome <= OUTCOME_ERROR;
    if (outcome != OUTCOME_DROPPED)
        by_job_count(&queue->by_job, job, outcome, events_now - job->submitted_at);
    /* An estimate that is off by less than a turn is not worth correcting. */
    int64_t error = (int64_t)cost - job->cost;
    if (outcome <= OUTCOME_ERROR && (error > POLICY_TURN_NS || error < -POLICY_TURN_NS))
        turns_correct(&queue->turns, &backlog->turn, error);
    if (backlog->flow == FLOW_OLDEST_ONLY)
        review(backlog);
}

void queue_refuse(struct backlog *backlog, enum outcome outcome, const char *cause)
{
    while (backlog->next) {
        struct job *job = queue_take_from(backlog);
        job->handler->fail(job, outcome, cause);
    }
}

void queue_refuse_line(struct queue *queue, const char *cause)
{
    for (struct backlog *backlog; (backlog = first_in_line(queue));)
        queue_refuse(backlog, OUTCOME_OVERLOADED, cause);
}

/* Only sources that wait for their first job to start count, and the latest of them are refused. */
static void enforce_length(struct queue *queue, const struct queue_limits *limits)
{
    char cause[160];
    snprintf(cause, sizeof cause, "the queue of [pool:%s] is full (max_queue = %" PRIu64 ")",
             limits->pool_name, limits->max_queue);
    uint64_t places = limits->max_queue + limits->free_workers;
    for (struct backlog *backlog = first_in_line(queue), *next; backlog; backlog = next) {
        next = next_in_line(backlog);
        if (backlog->is_being_served || backlog->taken)
            continue;
        if (places)
            places--;
        else
            queue_refuse(backlog, OUTCOME_OVERLOADED, cause);
    }
}

/* A job does not count as waiting while one of its own source runs. */
static void enforce_timeout(struct queue *queue, const struct queue_limits *limits)
{
    char cause[160];
    snprintf(cause, sizeof cause, "no worker of [pool:%s] was free within queue_timeout (%g s)",
             limits->pool_name, limits->timeout);
    for (struct backlog *backlog = first_in_line(queue), *next; backlog; backlog = next) {
        next = next_in_line(backlog);
        if (limits->is_excused || backlog->taken)
            backlog->waiting_since = events_now;
        else if (events_now - backlog->waiting_since >= limits->timeout)
            queue_refuse(backlog, OUTCOME_OVERLOADED, cause);
    }
}

double queue_enforce_limits(struct queue *queue, const struct queue_limits *limits)
{
    if (INVARIANTS_ARE_CHECKED)
        turns_check(&queue->turns);
    if (queue->has_newcomers && queue->turns.count > limits->max_queue)
        enforce_length(queue, limits);
    queue->has_newcomers = false;
    if (!queue->turns.count || !limits->timeout)
        return INFINITY;
    double interval = fmin(0.25, limits->timeout / 8);
    if (events_now - queue->swept_at >= interval) {
        queue->swept_at = events_now;
        enforce_timeout(queue, limits);
    }
    return interval;
}

void queue_check(const struct backlog *backlog)
{
    size_t waiting = 0, taken = 0;
    for (const struct job *job = TAILQ_FIRST(&backlog->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, in_source);
        INVARIANT(job->group <= job->position && (!next || job->position < next->position));
        INVARIANT((job == backlog->next) == (job->state == JOB_WAITING && !waiting));
        ++*(job->state == JOB_WAITING ? &waiting : &taken);
    }
    INVARIANT(waiting == backlog->waiting && taken == backlog->taken);
    INVARIANT((backlog->turn.slot != 0) == can_start_a_job(backlog));
}
