/* A job or its reply in a channel: a header, then `size` bytes of RESP. The check covers both, so a
 * job's stray write into the shared mapping cannot pass for another job or for a reply.
 *
 * A large frame is in the channel only while its worker runs no job, so its check can leave the
 * payload out. */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

struct frame {
    uint32_t size;
    uint32_t number;    /* a worker's jobs count from 0 and wrap around */
    uint32_t cost : 31; /* nanoseconds: expected, in a job, and measured, in a reply */
    uint32_t resp3 : 1; /* in a job: how to write the reply */
    uint32_t check;
};

enum { FRAME_MAX_COST = INT32_MAX, FRAME_MAX_SIZE = 1 << 30, FRAME_LARGE = 32 << 10 };

void frame_seal(struct frame *frame, const char *payload);

/* Looks at the frame that `inbox` starts with. When it is complete, its payload follows the header
 * there. A size over `max_size` is invalid. */
enum resp_result frame_peek(const struct buffer *inbox, size_t max_size, struct frame *frame);
