#include "daemon/broker/front/outbox.h"

#include "daemon/broker/front/spares.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

enum { CHUNKS_AT_ONCE = 16, FILE_BYTES_AT_ONCE = 1 << 20, SEND_BUFFER = 256 << 10 };

/* Either `buffer`, or the bytes of `file` from `offset` to `end`. */
struct outbox_chunk {
    STAILQ_ENTRY(outbox_chunk) in_order;
    struct buffer buffer;
    struct spill file;
    off_t offset, end;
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
    *chunk = (struct outbox_chunk){.buffer = *buffer};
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

bool outbox_add_file(struct outbox *outbox, struct spill file, uint64_t offset, uint64_t size)
{
    struct outbox_chunk *chunk =
        size && add_chunk(outbox, &outbox->tail) ? malloc(sizeof *chunk) : NULL;
    if (!chunk) {
        spill_close(&file);
        return !size;
    }
    *chunk =
        (struct outbox_chunk){.file = file, .offset = (off_t)offset, .end = (off_t)(offset + size)};
    STAILQ_INSERT_TAIL(&outbox->chunks, chunk, in_order);
    outbox->last_file = chunk;
    return true;
}

/* It keeps to one file, which is of no more use once anything has been put behind it. */
static bool ends_with_spill(const struct outbox *outbox)
{
    const struct outbox_chunk *chunk = outbox->last_file;
    return chunk->file.size && !STAILQ_NEXT(chunk, in_order) && !buffer_size(&outbox->tail);
}

bool outbox_can_spill(const struct outbox *outbox, size_t size)
{
    const struct outbox_chunk *chunk = outbox->last_file;
    return chunk ? ends_with_spill(outbox) && spill_has_room(&chunk->file, size)
                 : spill_has_room(&(struct spill){0}, size);
}

bool outbox_spill(struct outbox *outbox, const char *bytes, size_t size)
{
    struct outbox_chunk *chunk = outbox->last_file;
    if (chunk) {
        if (!spill_append(&chunk->file, bytes, size))
            return false;
        chunk->end += (off_t)size;
        return true;
    }
    struct spill file = {0};
    if (spill_append(&file, bytes, size))
        return outbox_add_file(outbox, file, 0, size);
    spill_close(&file);
    return false;
}

/* Appends a chunk's memory to the file of `target`, which may be the same chunk. */
static bool move_chunk(struct outbox *outbox, struct outbox_chunk *chunk,
                       struct outbox_chunk *target)
{
    size_t size = buffer_size(&chunk->buffer);
    if (!spill_has_room(&target->file, size) ||
        !spill_append(&target->file, buffer_bytes(&chunk->buffer), size)) {
        spill_close(&chunk->file);
        return false;
    }
    target->end += (off_t)size;
    outbox->chunk_bytes -= size;
    spares_release(&chunk->buffer);
    return true;
}

void outbox_move_to_file(struct outbox *outbox)
{
    add_chunk(outbox, &outbox->tail);
    struct outbox_chunk *target = NULL, *chunk; /* `target` is the file just before `chunk` */
    for (chunk = STAILQ_FIRST(&outbox->chunks); chunk; chunk = STAILQ_NEXT(chunk, in_order)) {
        if (chunk->file.fd) {
            target = chunk->file.size ? chunk : NULL;
        } else if (!move_chunk(outbox, chunk, target ?: chunk)) {
            break;
        } else if (target) {
            STAILQ_REMOVE(&outbox->chunks, chunk, outbox_chunk, in_order);
            free(chunk);
            chunk = target;
        } else {
            target = chunk;
        }
    }
    STAILQ_FOREACH (chunk, &outbox->chunks, in_order)
        if (chunk->file.fd)
            outbox->last_file = chunk;
}

static void drop_first(struct outbox *outbox)
{
    struct outbox_chunk *chunk = STAILQ_FIRST(&outbox->chunks);
    STAILQ_REMOVE_HEAD(&outbox->chunks, in_order);
    if (chunk == outbox->last_file)
        outbox->last_file = NULL;
    outbox->chunk_bytes -= buffer_size(&chunk->buffer);
    spares_release(&chunk->buffer);
    spill_close(&chunk->file);
    free(chunk);
}

static void consume(struct outbox *outbox, size_t size)
{
    for (struct outbox_chunk *chunk; size && (chunk = STAILQ_FIRST(&outbox->chunks));) {
        size_t part = size < buffer_size(&chunk->buffer) ? size : buffer_size(&chunk->buffer);
        buffer_consume(&chunk->buffer, part);
        outbox->chunk_bytes -= part;
        size -= part;
        if (!buffer_size(&chunk->buffer))
            drop_first(outbox);
    }
    buffer_consume(&outbox->tail, size);
}

void outbox_free(struct outbox *outbox)
{
    while (!STAILQ_EMPTY(&outbox->chunks))
        drop_first(outbox);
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
    for (; chunk && !chunk->file.fd && message.msg_iovlen < CHUNKS_AT_ONCE;
         chunk = STAILQ_NEXT(chunk, in_order))
        parts[message.msg_iovlen++] = part_of(&chunk->buffer);
    if (!chunk)
        parts[message.msg_iovlen++] = part_of(&outbox->tail);
    return sendmsg(fd, &message, MSG_NOSIGNAL);
}

static ssize_t send_file(struct outbox *outbox, int fd)
{
    struct outbox_chunk *chunk = STAILQ_FIRST(&outbox->chunks);
    off_t left = chunk->end - chunk->offset;
    ssize_t sent = sendfile(fd, chunk->file.fd, &chunk->offset,
                            (size_t)(left < FILE_BYTES_AT_ONCE ? left : FILE_BYTES_AT_ONCE));
    if (chunk->offset == chunk->end)
        drop_first(outbox);
    if (sent)
        return sent;
    errno = ENODATA; /* the file has shrunk */
    return -1;
}

/* A Unix socket's usual buffer takes a large reply in more rounds, each with a wake-up. TCP sizes
 * its own. */
static void widen_for(struct outbox *outbox, int fd, size_t size)
{
    if (size < SEND_BUFFER / 2 || outbox->has_sent_large)
        return;
    outbox->has_sent_large = true;
    int domain = AF_UNSPEC;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    if (domain == AF_UNIX)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
}

ssize_t outbox_send(struct outbox *outbox, int fd)
{
    widen_for(outbox, fd, outbox->chunk_bytes);
    const struct outbox_chunk *first = STAILQ_FIRST(&outbox->chunks);
    if (first && first->file.fd)
        return send_file(outbox, fd);
    ssize_t sent =
        first ? send_chunks(outbox, fd)
              : send(fd, buffer_bytes(&outbox->tail), buffer_size(&outbox->tail), MSG_NOSIGNAL);
    if (sent > 0)
        consume(outbox, (size_t)sent);
    return sent;
}

ssize_t outbox_send_through(struct outbox *outbox, int fd, struct iovec bytes, const char *trailer,
                            size_t *taken)
{
    widen_for(outbox, fd, bytes.iov_len);
    struct iovec parts[] = {part_of(&outbox->tail), bytes, {(char *)trailer, strlen(trailer)}};
    ssize_t sent = sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, MSG_NOSIGNAL);
    size_t left = sent > 0 ? (size_t)sent : 0, gone[3];
    for (int i = 0; i < 3; left -= gone[i++])
        gone[i] = left < parts[i].iov_len ? left : parts[i].iov_len;
    buffer_consume(&outbox->tail, gone[0]);
    if ((*taken = gone[1]) == bytes.iov_len)
        buffer_append(&outbox->tail, trailer + gone[2], parts[2].iov_len - gone[2]);
    return sent;
}

void outbox_shrink_if_unused(struct outbox *outbox)
{
    spares_shrink_if_unused(&outbox->tail, &outbox->used_at);
}
