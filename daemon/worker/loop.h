/* A worker's life once it is ready: take a job from the channel, run it, publish the reply. */
#pragma once

#include "conf/conf.h"
#include "daemon/runtimes/job.h"
#include "ipc/channel.h"
#include "ipc/frame.h"

/* `application` gets the requests of an HTTP pool, and is NULL in any other. It exits when the
 * broker hangs up. */
_Noreturn void loop_run(struct channel *channel, const struct conf *conf,
                        const struct job_type *application);

/* Runs the job that a RESP request names as a worker would, in a process that has no channel. */
void loop_run_one(struct job *job, char *payload, size_t size, enum frame_kind kind);
