/* A pool's queue. Each source has a backlog of jobs in it, and the backlogs that have a job to
 * start take turns. So a pipeline of any length holds one place in the line. */
#pragma once

#include "daemon/broker/job.h"
#include "daemon/broker/sched/by_job.h"
#include "daemon/broker/sched/turns.h"

/* Which of a source's waiting jobs may start. It is how a source applies back-pressure. */
enum flow { FLOW_OPEN, FLOW_OLDEST_ONLY, FLOW_PAUSED };

/* One source's unfinished jobs.
 *
 * `jobs` is in the order of the positions, and has waiting + taken jobs
 * `next` is the first of them that is JOB_WAITING, or NULL
 * it is in line  <=>  `flow` lets `next` start */
struct backlog {
    struct queue *queue;
    TAILQ_ENTRY(backlog) in_queue;
    struct job_list jobs;
    struct job *next;
    size_t waiting, taken;
    enum flow flow;
    struct turn_taker turn;
    bool is_being_served; /* a job has been answered since it was last idle */
    double waiting_since;
};

/* waiting == the sum of the backlogs' waiting */
struct queue {
    TAILQ_HEAD(, backlog) backlogs;
    struct turns turns;
    size_t waiting;
    bool has_newcomers; /* since the limits were last enforced */
    double swept_at;    /* for jobs that have waited too long */
    struct by_job by_job;
};

void queue_init(struct queue *queue);
void queue_free(struct queue *queue);

/* False when memory has run out. A backlog leaves once it is empty. */
bool queue_enter(struct queue *queue, struct backlog *backlog);
void queue_leave(struct backlog *backlog);

void queue_set_flow(struct backlog *backlog, enum flow flow);

/* Its next job begins a new pipeline, which max_queue may refuse. */
void queue_mark_idle(struct backlog *backlog);

/* Adds a job behind the backlog's others, as JOB_WAITING or JOB_TAKEN. */
void queue_add(struct backlog *backlog, struct job *job, enum job_state state);

/* Removes a taken job that has ended, and counts it. `cost` is what an answered one took. */
void queue_finish(struct backlog *backlog, struct job *job, enum outcome outcome, uint32_t cost);

/* The job whose turn it is, or NULL; and taking that job, at a cost to its source. */
struct job *queue_peek(const struct queue *queue);
void queue_take(struct queue *queue, uint32_t cost);

/* Takes the backlog's next job out of turn, and free of charge. */
struct job *queue_take_from(struct backlog *backlog);

/* Makes a job that never started wait again, in its place in the order. It takes constant time. */
void queue_put_back(struct backlog *backlog, struct job *job);

/* Fails the waiting jobs: of one backlog, or of all that are in line. */
void queue_refuse(struct backlog *backlog, enum outcome outcome, const char *cause);
void queue_refuse_line(struct queue *queue, const char *cause);

struct queue_limits {
    const char *pool_name;
    uint64_t max_queue;
    uint64_t free_workers; /* each is a place beyond max_queue */
    double timeout;        /* 0: no limit */
    bool is_excused;       /* the time that passes does not count */
};

/* Refuses what is past the limits. Returns the seconds until the next call is due, or INFINITY. */
double queue_enforce_limits(struct queue *queue, const struct queue_limits *limits);

void queue_check(const struct backlog *backlog);
