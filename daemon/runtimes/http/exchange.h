/* Runs an application on one request, and writes its response as the job's reply. This is most of
 * <brood/application.h>. */
#pragma once

#include "daemon/runtimes/job.h"

#include <brood/application.h>

struct exchange_target {
    brood_application_fn *serve;
    void *context;
    const char *script_name; /* or NULL */
};

/* A job_type's `run`, whose context is a struct exchange_target. The job's one argument is the
 * payload of a FRAME_JOB_HTTP. */
void exchange_run(struct job *job, void *target);

/* As brood_response_fail, with nothing in the log. */
void exchange_fail_quietly(brood_exchange *exchange, const char *cause);

/* For a job that runs within the exchange's own. */
const struct job_courier *exchange_courier(const brood_exchange *exchange);
