/* Runs a module's job function, and holds it to exactly one well-formed reply. */
#pragma once

#include "daemon/runtimes/job.h"

#include <brood/module.h>

struct call_target {
    brood_job_fn *run;
    void *context;
};

/* A job_type's `run`, whose context is a struct call_target. */
void call_run(struct job *job, void *target);
