#include "daemon/runtimes/module/call.h"

#include "daemon/crash/stack.h"
#include "daemon/runtimes/error_log.h"
#include "daemon/runtimes/job_file.h"
#include "daemon/runtimes/locales.h"
#include "daemon/util/log.h"

#include <brood/host.h>
#include <stdarg.h>

_Static_assert((int)BROOD_HOST_MAX_DEPTH == (int)RESP_MAX_DEPTH, "they name one limit");

/* The reply is complete when depth == 0 and owed[0] == 0. Above level 0, owed[depth] > 0. */
struct brood_job {
    struct job *job;
    bool failed;
    unsigned depth;
    size_t owed[RESP_MAX_DEPTH + 1]; /* the values that each open array or map still lacks */
};

static bool refuse(brood_job *call, const char *cause)
{
    job_fail(call->job, "%s", cause);
    call->failed = true;
    return false;
}

/* Counts one value of the reply. For an array or a map, `elements` is how many values belong to it.
 * Returns false if the value must not be written. */
static bool admit(brood_job *call, size_t elements)
{
    if (call->failed)
        return false;
    if (call->owed[call->depth] == 0)
        return refuse(call, "the job replied more than once");
    call->owed[call->depth]--;
    if (elements)
        call->owed[++call->depth] = elements;
    while (call->depth > 0 && call->owed[call->depth] == 0)
        call->depth--;
    return true;
}

static bool admit_group(brood_job *call, size_t count, size_t values_each)
{
    if (call->failed)
        return false;
    if (call->depth == RESP_MAX_DEPTH)
        return refuse(call, "the job's reply is nested too deeply");
    if (count > INT64_MAX / values_each)
        return refuse(call, "the job began an array or map of an impossible size");
    return admit(call, count * values_each);
}

void call_run(struct job *job, void *target)
{
    const struct call_target *function = target;
    brood_job call; /* clearing all of `owed` would cost as much as a short job */
    call.job = job;
    call.failed = false;
    call.depth = 0;
    call.owed[0] = 1;

    locales_enter();
    function->run(&call, function->context);
    locales_leave();

    if (call.failed)
        return;
    if (call.depth > 0)
        job_fail(job, "the job left an array or map unfinished, %zu short", call.owed[call.depth]);
    else if (call.owed[0])
        job_fail(job, "the job gave no reply");
}

size_t brood_argc(const brood_job *job)
{
    return job->job->arg_count;
}

brood_str brood_arg(const brood_job *job, size_t index)
{
    if (index >= job->job->arg_count)
        return (brood_str){NULL, 0};
    return (brood_str){job->job->args[index].bytes, job->job->args[index].size};
}

int brood_arg_fd(const brood_job *job, size_t index)
{
    return job_file_descriptor(job->job, index);
}

void brood_reply_string(brood_job *job, const char *ptr, size_t len)
{
    if (admit(job, 0))
        resp_write_string(&job->job->reply, ptr, len);
}

void brood_reply_text(brood_job *job, const char *text)
{
    if (text)
        brood_reply_string(job, text, strlen(text));
    else
        brood_reply_null(job);
}

void brood_reply_status(brood_job *job, const char *line)
{
    if (admit(job, 0))
        resp_write_status(&job->job->reply, line);
}

void brood_reply_int(brood_job *job, int64_t value)
{
    if (admit(job, 0))
        resp_write_int(&job->job->reply, value);
}

void brood_host_reply_big_int(brood_job *job, const char *digits, size_t len)
{
    if (admit(job, 0))
        resp_write_big_int(&job->job->reply, digits, len);
}

void brood_host_retire_after(brood_job *job)
{
    job->job->courier->retire();
}

void brood_reply_double(brood_job *job, double value)
{
    if (admit(job, 0))
        resp_write_double(&job->job->reply, value);
}

void brood_reply_bool(brood_job *job, bool value)
{
    if (admit(job, 0))
        resp_write_bool(&job->job->reply, value);
}

void brood_reply_null(brood_job *job)
{
    if (admit(job, 0))
        resp_write_null(&job->job->reply);
}

void brood_reply_array(brood_job *job, size_t count)
{
    if (admit_group(job, count, 1))
        resp_write_array(&job->job->reply, count);
}

void brood_reply_map(brood_job *job, size_t pairs)
{
    if (admit_group(job, pairs, 2))
        resp_write_map(&job->job->reply, pairs);
}

void brood_reply_error(brood_job *job, const char *format, ...)
{
    if (job->failed)
        return;
    char message[LOG_LINE_MAX];
    va_list arguments;
    va_start(arguments, format);
    locales_format(message, sizeof message, format, arguments);
    va_end(arguments);
    if (error_log_begin(message))
        stack_log_between(LOG_ERR, __builtin_return_address(0), job);
    refuse(job, message);
}

bool brood_host_claim_error(void)
{
    return error_log_claim();
}
