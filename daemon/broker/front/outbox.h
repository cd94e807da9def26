/* The bytes that a client has yet to be sent. Small replies are gathered in one buffer, and a large
 * one stays in the buffer that it arrived in. Any part may also be a file. */
#pragma once

#include "daemon/broker/front/spill.h"
#include "ipc/buffer.h"

#include <sys/queue.h>
#include <sys/types.h>
#include <sys/uio.h>

/* The content is that of the chunks, none of which is empty, and then that of `tail`.
 * chunk_bytes == the sum of the sizes of the chunks that are in memory
 * `last_file` is the last chunk that is a file, or NULL */
struct outbox {
    STAILQ_HEAD(, outbox_chunk) chunks;
    size_t chunk_bytes;
    struct outbox_chunk *last_file;
    struct buffer tail;
    double used_at;
    bool has_sent_large;
};

void outbox_init(struct outbox *outbox);
void outbox_free(struct outbox *outbox);

/* Of what is in memory. */
static inline size_t outbox_size(const struct outbox *outbox)
{
    return outbox->chunk_bytes + buffer_size(&outbox->tail);
}

static inline bool outbox_has_file(const struct outbox *outbox)
{
    return outbox->last_file;
}

static inline bool outbox_has_output(const struct outbox *outbox)
{
    return outbox_size(outbox) || outbox_has_file(outbox);
}

static inline bool outbox_has_only_tail(const struct outbox *outbox)
{
    return STAILQ_EMPTY(&outbox->chunks);
}

/* Adds bytes that have been written into room that was reserved in `tail`. */
static inline void outbox_commit(struct outbox *outbox, size_t size)
{
    buffer_commit(&outbox->tail, size);
}

/* Both are false when memory has run out. The second leaves `buffer` without memory either way. */
static inline bool outbox_append(struct outbox *outbox, const char *bytes, size_t size)
{
    return buffer_try_append(&outbox->tail, bytes, size);
}

bool outbox_adopt(struct outbox *outbox, struct buffer *buffer);

/* Adds part of a file, which it takes over even if it fails for lack of memory. */
bool outbox_add_file(struct outbox *outbox, struct spill file, uint64_t offset, uint64_t size);

/* Adds bytes by way of a file of its own, once the first has said yes. False if that has failed. */
bool outbox_can_spill(const struct outbox *outbox, size_t size);
bool outbox_spill(struct outbox *outbox, const char *bytes, size_t size);

/* Moves what it has in memory to a file, as far as the limits on files allow. */
void outbox_move_to_file(struct outbox *outbox);

/* Sends what the socket takes, and returns as send does. */
ssize_t outbox_send(struct outbox *outbox, int fd);

/* Sends the tail, which must be all that it has, and then `bytes` and `trailer` from where they
 * lie. It returns as send does, and sets `*taken` to how many of `bytes` have gone. Once all of
 * them have, the trailer is part of the content; the caller has reserved room for it. */
ssize_t outbox_send_through(struct outbox *outbox, int fd, struct iovec bytes, const char *trailer,
                            size_t *taken);

void outbox_shrink_if_unused(struct outbox *outbox);
