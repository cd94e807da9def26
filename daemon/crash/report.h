/* How a master, and each worker that it forks, tells the broker what goes wrong. */
#pragma once

#include "daemon/runtimes/job.h"

/* Sends the log, crashes and heap corruption to the broker. Workers inherit it. */
void report_install(void);

/* Marks this process as a worker, whose crashes come with a stack. */
void report_as_worker(void);

/* The job that is running, or NULL. */
extern const struct job_type *volatile report_running_job;

/* Sends the cause, or logs it where there is no broker, and exits. */
_Noreturn void report_fatal(const char *cause);
