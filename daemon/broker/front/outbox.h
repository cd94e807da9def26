/* The bytes that a client has yet to be sent. Small replies are gathered in one buffer, and a large
 * one stays in the buffer that it arrived in. */
#pragma once

#include "ipc/buffer.h"

#include <sys/queue.h>
#include <sys/types.h>

/* The content is that of the chunks, none of which is empty, and then that of `tail`.
 * chunk_bytes == the sum of the chunks' sizes */
struct outbox {
    STAILQ_HEAD(, outbox_chunk) chunks;
    size_t chunk_bytes;
    struct buffer tail;
    double used_at;
};

void outbox_init(struct outbox *outbox);
void outbox_free(struct outbox *outbox);

static inline size_t outbox_size(const struct outbox *outbox)
{
    return outbox->chunk_bytes + buffer_size(&outbox->tail);
}

/* Both are false when memory has run out. The second leaves `buffer` without memory either way. */
static inline bool outbox_append(struct outbox *outbox, const char *bytes, size_t size)
{
    return buffer_try_append(&outbox->tail, bytes, size);
}

bool outbox_adopt(struct outbox *outbox, struct buffer *buffer);

/* Sends what the socket takes, and returns as send does. */
ssize_t outbox_send(struct outbox *outbox, int fd);

void outbox_shrink_if_unused(struct outbox *outbox);
