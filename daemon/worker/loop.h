/* A worker's life once it is ready: take a job from the channel, run it, publish the reply. */
#pragma once

#include "conf/conf.h"
#include "ipc/channel.h"

/* Exits when the broker hangs up. */
_Noreturn void loop_run(struct channel *channel, const struct conf *conf);

/* Called by a running job: sends the next bytes of its reply ahead of the rest, which follows when
 * the job returns. It waits while the client cannot take more. False once nobody wants the reply.
 * `size` is at most max_reply. */
bool loop_send_part(const char *bytes, size_t size);
