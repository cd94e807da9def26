/* The reload fence, which keeps promise 5: a source never sees old data after new, and a group sees
 * one generation. Every rule for that is in fence.c.
 *
 * A lane is the way from a pool's queue to one generation's workers. A queue has at most one open
 * lane. When a reload closes the lane, each source's fence stands behind the last job that went
 * through. The jobs before it, and the rest of a group that has begun, are kept for the old
 * generation. Later jobs take the next lane at once. */
#pragma once

#include "daemon/broker/sched/queue.h"

/* Each `kept` job is JOB_TAKEN
 * queue != NULL  =>  no job is kept, and no source is pinned */
struct lane {
    unsigned generation;
    struct queue *queue; /* NULL while it is closed */
    struct job_list kept;
    size_t kept_count;
    LIST_HEAD(, fence) pinned; /* the sources that have more jobs to come for it */
};

/* One source's. The first three are positions: a job is behind one if its `group` is less.
 *
 * lost <= answered <= handed
 * pinned != NULL  =>  the source's open group is behind `handed` */
struct fence {
    uint64_t handed;     /* just past the last job that has been given to a worker */
    uint64_t answered;   /* just past the last job that a worker has answered */
    uint64_t lost;       /* what is left of a group behind this has lost its generation */
    unsigned generation; /* the newest that has been given a job */
    struct lane *pinned; /* the closed lane that the rest of the open group belongs to */
    LIST_ENTRY(fence) in_pinned;
};

void fence_init_lane(struct lane *lane, unsigned generation);
void fence_open_lane(struct lane *lane, struct queue *queue);

/* It takes no more from its queue, apart from the jobs that it keeps. */
void fence_close_lane(struct lane *lane);

/* Whether no job can come through it any more. */
bool fence_lane_is_done(const struct lane *lane);

/* Its generation has gone, and its workers have given their jobs back. Each kept job waits for the
 * next generation if that is in order, and fails if not. It takes constant time for each. */
void fence_end_lane(struct lane *lane);

/* Fails the kept jobs that came from this queue. */
void fence_refuse_kept(struct lane *lane, const struct queue *queue, const char *cause);

/* The next job for the lane's workers, or NULL; and giving that job to one of them. */
struct job *fence_peek(struct lane *lane);
void fence_pass(struct lane *lane, struct job *job, uint32_t cost);

/* One of the lane's workers returns a job that it has not started. */
void fence_give_back(struct lane *lane, struct job *job);

/* For source.c: a job is submitted, a job has been answered, and a group is over. */
void fence_admit(struct job *job);
void fence_unpin(struct fence *fence);

static inline void fence_note_answer(struct fence *fence, const struct job *job)
{
    if (fence->answered <= job->position)
        fence->answered = job->position + 1;
}
