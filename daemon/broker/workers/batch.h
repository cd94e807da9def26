/* The broker's end of one worker's channel: it hands jobs over, collects replies, and takes back
 * jobs that have not started. It has no socket.
 *
 * Everything that it reads there is checked. After a failed check the batch is broken, and each job
 * that may have started has to fail. */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/job.h"
#include "daemon/broker/workers/wide_rings.h"
#include "ipc/channel.h"
#include "ipc/frame.h"

enum { BATCH_COST_SLOTS = 256 };

/* What the batches of one set of workers have in common. */
struct batch_terms {
    uint64_t max_reply;
    double timeout; /* 0: no limit */
    void (*give_back)(struct batch_terms *terms, struct job *job);
    uint32_t costs[BATCH_COST_SLOTS]; /* what jobs have lately taken, by the hash of their name */
    const struct conf_pool *pool;
};

enum batch_state {
    BATCH_OPEN,       /* some of its jobs may be unstarted */
    BATCH_BEGUN,      /* all of them have been seen to start */
    BATCH_TAKEN_BACK, /* it gets no more until the worker has worked off what is in the channel */
    BATCH_BROKEN,
};

/* A frame that is large, or one of several, goes straight to where its job's handler wants it. */
enum arrival_state {
    ARRIVAL_NONE,
    ARRIVAL_PASSING, /* the handler has passed on all that has come of it */
    ARRIVAL_STALLED, /* the handler has no room for the rest yet */
    ARRIVAL_COPYING,
    ARRIVAL_SKIPPING,
    ARRIVAL_BETWEEN_PARTS,
};

/* `jobs` has `count` jobs, numbered from `oldest`, and oldest + count <= end
 * load == the sum of their costs
 * unsent != 0  =>  count == 1
 * arrival.state != ARRIVAL_NONE  =>  count != 0, and the frame is the oldest job's */
struct batch {
    struct batch_terms *terms;
    struct channel channel;
    struct wide_rings wide_rings;
    enum batch_state state;
    struct job_list jobs;
    uint32_t oldest, end, count;
    uint64_t load;
    size_t room;   /* in the channel, at least */
    size_t unsent; /* of a large request */
    struct {
        enum arrival_state state;
        struct frame frame;
        char *room;
        size_t passed, size; /* so far; `size` includes what was passed on */
        double stalled_at;
    } arrival;
    unsigned news;      /* the channel's events that the worker has not been told of */
    uint64_t answered;  /* in the worker's life */
    double progress_at; /* when the oldest job became that, put off by each stall */
};

/* Returns the descriptor of the channel for the worker, or -1 with errno set. */
int batch_open(struct batch *batch, struct batch_terms *terms);
void batch_close(struct batch *batch);

uint32_t batch_expected_cost(const struct batch_terms *terms, const struct job *job);

/* A batch that is done takes any job. The worker sees it after batch_publish. */
bool batch_can_take(struct batch *batch, const struct job *job);
void batch_add(struct batch *batch, struct job *job);
void batch_publish(struct batch *batch);

/* Passes the replies to their handlers, and goes on with a large request. */
void batch_collect(struct batch *batch);

/* Whether it has no job, and the worker has nothing left to read. */
bool batch_is_done(struct batch *batch);

/* Whether the worker sleeps and has news. It is true once, and the caller then rings. */
bool batch_must_ring(struct batch *batch);

/* Asks the worker to ring when it has news. False if it has some already. */
bool batch_await(struct batch *batch);
void batch_unawait(struct batch *batch);

/* The job whose frame has this number, or NULL. */
struct job *batch_find(const struct batch *batch, uint32_t number);

/* The job that has waited longest to start, or NULL. */
const struct job *batch_first_unstarted(struct batch *batch);

/* Gives the unstarted jobs back and answers the finished ones, which leaves the running one. */
void batch_withdraw(struct batch *batch);

/* The same, for a worker that has died or is about to be killed. batch_fail ends what is left. */
void batch_abandon(struct batch *batch);
void batch_fail(struct batch *batch, enum outcome outcome, const char *cause);

static inline bool batch_is_stalled(const struct batch *batch)
{
    return batch->arrival.state == ARRIVAL_STALLED;
}

void batch_check(const struct batch *batch);
