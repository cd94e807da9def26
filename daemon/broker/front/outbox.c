#include "daemon/broker/front/outbox.h"

#include "daemon/broker/front/spares.h"

#include <stdlib.h>
#include <sys/socket.h>

enum { CHUNKS_AT_ONCE = 16 };

struct outbox_chunk {
    STAILQ_ENTRY(outbox_chunk) in_order;
    struct buffer buffer;
};

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){0};
    STAILQ_INIT(&outbox->chunks);
}

static bool add_chunk(struct outbox *outbox, struct buffer *buffer)
{
    if (!buffer_size(buffer))
        return true;
    struct outbox_chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return false;
    chunk->buffer = *buffer;
    STAILQ_INSERT_TAIL(&outbox->chunks, chunk, in_order);
    outbox->chunk_bytes += buffer_size(buffer);
    *buffer = (struct buffer){0};
    return true;
}

bool outbox_adopt(struct outbox *outbox, struct buffer *buffer)
{
    bool is_added = buffer_is_large(buffer)
                        ? add_chunk(outbox, &outbox->tail) && add_chunk(outbox, buffer)
                        : outbox_append(outbox, buffer_bytes(buffer), buffer_size(buffer));
    spares_release(buffer);
    return is_added;
}

static void consume(struct outbox *outbox, size_t size)
{
    for (struct outbox_chunk *chunk; size && (chunk = STAILQ_FIRST(&outbox->chunks));) {
        size_t part = size < buffer_size(&chunk->buffer) ? size : buffer_size(&chunk->buffer);
        buffer_consume(&chunk->buffer, part);
        outbox->chunk_bytes -= part;
        size -= part;
        if (buffer_size(&chunk->buffer))
            continue;
        STAILQ_REMOVE_HEAD(&outbox->chunks, in_order);
        spares_release(&chunk->buffer);
        free(chunk);
    }
    buffer_consume(&outbox->tail, size);
}

void outbox_free(struct outbox *outbox)
{
    consume(outbox, outbox_size(outbox));
    spares_release(&outbox->tail);
}

static struct iovec part_of(const struct buffer *buffer)
{
    return (struct iovec){buffer_bytes(buffer), buffer_size(buffer)};
}

static ssize_t send_chunks(const struct outbox *outbox, int fd)
{
    struct iovec parts[CHUNKS_AT_ONCE + 1];
    struct msghdr message = {.msg_iov = parts};
    const struct outbox_chunk *chunk = STAILQ_FIRST(&outbox->chunks);
    for (; chunk && message.msg_iovlen < CHUNKS_AT_ONCE; chunk = STAILQ_NEXT(chunk, in_order))
        parts[message.msg_iovlen++] = part_of(&chunk->buffer);
    if (!chunk)
        parts[message.msg_iovlen++] = part_of(&outbox->tail);
    return sendmsg(fd, &message, MSG_NOSIGNAL);
}

ssize_t outbox_send(struct outbox *outbox, int fd)
{
    ssize_t sent = outbox->chunk_bytes ? send_chunks(outbox, fd)
                                       : send(fd, buffer_bytes(&outbox->tail),
                                              buffer_size(&outbox->tail), MSG_NOSIGNAL);
    if (sent > 0)
        consume(outbox, (size_t)sent);
    return sent;
}

void outbox_shrink_if_unused(struct outbox *outbox)
{
    spares_shrink_if_unused(&outbox->tail, &outbox->used_at);
}
