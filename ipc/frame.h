/* A job, a reply or a part of a reply in a channel: a header, then `size` bytes. The check covers
 * both, so a job's stray write into the shared mapping cannot pass for another job or for a reply.
 *
 * A worker publishes a small frame whole. A large one may pass through the ring in pieces, and lies
 * there only while no other job runs, so its check can leave the payload out. */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

enum frame_kind {
    /* A job, and how its reply is to be written. */
    FRAME_JOB_RESP2,
    FRAME_JOB_RESP3,
    /* The same two, with a file that the worker asks for with MESSAGE_WANT_FILE. */
    FRAME_JOB_FILE_RESP2,
    FRAME_JOB_FILE_RESP3,
    FRAME_JOB_HTTP, /* http_frame.h */
    /* Bytes of a reply, of which more will follow. */
    FRAME_REPLY_PART,
    /* A whole reply or its last part, and how the job went. An error replaces earlier parts. */
    FRAME_REPLY_OK,
    FRAME_REPLY_ERROR,
};

struct frame {
    uint32_t size;
    uint32_t number;    /* a worker's jobs count from 0 and wrap around */
    uint32_t cost : 29; /* nanoseconds: expected, in a job, and measured, in a reply */
    uint32_t kind : 3;
    uint32_t check;
};

enum {
    FRAME_MAX_COST = (1 << 29) - 1,
    FRAME_MAX_SIZE = 1 << 30,
    FRAME_LARGE = 32 << 10,
    FRAME_PIECE = 64 << 10,
};

/* Neither reads the payload of a large frame. */
void frame_seal(struct frame *frame, const char *payload);
bool frame_is_intact(const struct frame *frame, const char *payload);

/* Looks at the frame that `inbox` starts with. When it is complete, its payload follows the header
 * there. A size over `max_size` is invalid. */
enum resp_result frame_peek(const struct buffer *inbox, size_t max_size, struct frame *frame);
