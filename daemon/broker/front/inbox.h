/* What a client has sent that has not yet become a request. All zeros is an empty one. */
#pragma once

#include "daemon/broker/front/passed_files.h"
#include "ipc/buffer.h"

#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

struct inbox {
    struct buffer buffer;
    uint64_t consumed; /* of all that the client has sent */
    size_t last_large; /* the size of the last request, if that was detached */
    double used_at;
    struct passed_files *files; /* NULL unless the client sends descriptors */
};

/* Reads up to `most` bytes, as recv does. ENOMEM leaves the content as it was. */
ssize_t inbox_receive(struct inbox *inbox, int fd, size_t most);

/* The same for an empty inbox, whose next bytes are read to `room` and count as consumed. */
ssize_t inbox_bypass(struct inbox *inbox, int fd, struct iovec room, size_t most);

/* From now on it keeps the descriptors that come with the bytes, until inbox_close_files. False
 * when memory has run out. */
bool inbox_accept_files(struct inbox *inbox);
void inbox_close_files(struct inbox *inbox);

/* As inbox_receive, but the bytes are thrown away. */
ssize_t inbox_discard(int fd);

static inline void inbox_consume(struct inbox *inbox, size_t size)
{
    buffer_consume(&inbox->buffer, size);
    inbox->consumed += size;
    inbox->last_large = 0;
}

/* Moves the first `size` bytes to a buffer of their own, if it can without copying them. The caller
 * gives that to spares_release. False when memory has run out. */
bool inbox_detach(struct inbox *inbox, size_t size, struct buffer *detached);

/* Keeps the first `size` bytes. */
void inbox_truncate(struct inbox *inbox, size_t size);

void inbox_shrink_if_unused(struct inbox *inbox);
void inbox_free(struct inbox *inbox);
