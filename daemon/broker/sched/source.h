/* A source of jobs, such as a connection: what the scheduler takes turns between. This header is
 * all that a protocol needs of the scheduler.
 *
 * A source's jobs have an order. They may run side by side and end in any order, but none sees
 * older data than the one before it. */
#pragma once

#include "daemon/broker/sched/fence.h"
#include "daemon/broker/sched/queue.h"

#define SOURCE_NO_GROUP UINT64_MAX

enum source_state {
    SOURCE_OPEN,
    SOURCE_FLOODED, /* its unread replies are past a limit, so a job that cannot wait fails */
    SOURCE_CLOSED,  /* jobs that have not started are dropped */
};

/* Each unfinished job's position < submitted
 * open_group <= submitted, or it is SOURCE_NO_GROUP
 * state == SOURCE_CLOSED  =>  no job is waiting, and no group is open */
struct source {
    enum source_state state;
    uint64_t submitted, open_group;
    struct backlog backlog;
    struct fence fence;
    /* An old generation now waits for the rest of the open group, which must come without delay. */
    void (*on_pinned)(struct source *source);
};

/* False when memory has run out. */
bool source_open(struct source *source, struct queue *queue,
                 void (*on_pinned)(struct source *source));

/* Closing drops the waiting jobs. Once the others have ended too, the source can be destroyed. */
void source_close(struct source *source);
void source_destroy(struct source *source);

/* Either may end the job at once. The second always does, as OVERLOADED. */
void source_submit(struct source *source, struct job *job);
void source_refuse(struct source *source, struct job *job, const char *cause);

/* The jobs that are submitted between these two all run on one generation. */
void source_begin_group(struct source *source);
void source_end_group(struct source *source);

/* A job's handler calls this as the job ends. `cost` is that of its reply, if it has one. */
void source_finish(struct job *job, enum outcome outcome, uint32_t cost);

void source_set_pressure(struct source *source, enum flow flow, bool is_flooded);

/* Says that it has nothing more to submit, and no job unfinished. */
void source_mark_idle(struct source *source);

static inline bool source_is_pinned(const struct source *source)
{
    return source->fence.pinned != NULL;
}

static inline bool source_is_in_line(const struct source *source)
{
    return source->backlog.turn.slot != 0;
}

/* Whether a job of it will end without its doing anything. */
static inline bool source_is_active(const struct source *source)
{
    return source->backlog.taken || source_is_in_line(source);
}

/* Whether an earlier job of the same source is with a worker. */
static inline bool source_has_earlier_job_running(const struct job *job)
{
    const struct job *oldest = TAILQ_FIRST(&job->source->backlog.jobs);
    return oldest != job && oldest->state == JOB_HANDED;
}

void source_check(const struct source *source);
