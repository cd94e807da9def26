#include "daemon/broker/sched/source.h"

#include "daemon/broker/invariant.h"

bool source_open(struct source *source, struct queue *queue,
                 void (*on_pinned)(struct source *source))
{
    *source = (struct source){.open_group = SOURCE_NO_GROUP, .on_pinned = on_pinned};
    return queue_enter(queue, &source->backlog);
}

void source_close(struct source *source)
{
    source->state = SOURCE_CLOSED;
    source_end_group(source);
    queue_refuse(&source->backlog, OUTCOME_DROPPED, NULL);
}

void source_destroy(struct source *source)
{
    INVARIANT(source->state == SOURCE_CLOSED);
    queue_leave(&source->backlog);
}

static void number(struct source *source, struct job *job)
{
    INVARIANT(source->state != SOURCE_CLOSED);
    job->source = source;
    job->position = source->submitted++;
    job->group = source->open_group < job->position ? source->open_group : job->position;
    job->has_lost_a_worker = false;
}

void source_submit(struct source *source, struct job *job)
{
    number(source, job);
    fence_admit(job);
}

void source_refuse(struct source *source, struct job *job, const char *cause)
{
    number(source, job);
    queue_add(&source->backlog, job, JOB_TAKEN);
    job->handler->fail(job, OUTCOME_OVERLOADED, cause);
}

void source_begin_group(struct source *source)
{
    source->open_group = source->submitted;
}

void source_end_group(struct source *source)
{
    source->open_group = SOURCE_NO_GROUP;
    fence_unpin(&source->fence);
}

void source_finish(struct job *job, enum outcome outcome, uint32_t cost)
{
    if (outcome <= OUTCOME_ERROR)
        fence_note_answer(&job->source->fence, job);
    queue_finish(&job->source->backlog, job, outcome, cost);
}

void source_set_pressure(struct source *source, enum flow flow, bool is_flooded)
{
    INVARIANT(source->state != SOURCE_CLOSED);
    source->state = is_flooded ? SOURCE_FLOODED : SOURCE_OPEN;
    queue_set_flow(&source->backlog, flow);
}

void source_mark_idle(struct source *source)
{
    queue_mark_idle(&source->backlog);
}

void source_check(const struct source *source)
{
    const struct fence *fence = &source->fence;
    queue_check(&source->backlog);
    INVARIANT(fence->lost <= fence->answered && fence->answered <= fence->handed);
    INVARIANT(fence->handed <= source->submitted);
    INVARIANT(!fence->pinned || (source->open_group < fence->handed && !fence->pinned->queue));
    INVARIANT(source->state != SOURCE_CLOSED ||
              (!source->backlog.waiting && source->open_group == SOURCE_NO_GROUP));
}
