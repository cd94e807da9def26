/* Sources whose jobs only record how they have ended, for tests of the scheduler. */
#pragma once

#include "daemon/broker/container.h"
#include "daemon/broker/sched/source.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

struct test_job {
    struct job job;
    int starts, ends;
    enum outcome outcome;
    unsigned generation; /* that answered it */
    char text[8];
};

static inline struct test_job *test_job_of(struct job *job)
{
    return CONTAINER_OF(job, struct test_job, job);
}

static inline void end_job(struct job *job, enum outcome outcome, uint32_t cost)
{
    assert_int_equal(test_job_of(job)->ends++, 0);
    test_job_of(job)->outcome = outcome;
    source_finish(job, outcome, cost);
}

/* The reply is one byte: the generation. */
static inline bool take_reply(struct job *job, const struct job_reply *reply)
{
    test_job_of(job)->generation = (unsigned char)*reply->bytes;
    end_job(job, reply->outcome, reply->cost);
    return true;
}

static inline void fail_job(struct job *job, enum outcome outcome, const char *cause)
{
    (void)cause;
    end_job(job, outcome, 0);
}

static inline void submit(struct source *source, struct test_job *job)
{
    static const struct job_handler handler = {.take_reply = take_reply, .fail = fail_job};
    job->job.handler = &handler;
    source_submit(source, &job->job);
}

static inline void ignore_pin(struct source *source)
{
    (void)source;
}
