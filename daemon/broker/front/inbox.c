#include "daemon/broker/front/inbox.h"

#include "daemon/broker/events.h"
#include "daemon/broker/front/spares.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/socket.h>

enum { READ_SIZE = 256 << 10 };

/* Small reads pass through here, so that a client's buffer is no larger than what it sends. */
static char shared[READ_SIZE];

static ssize_t out_of_memory(void)
{
    errno = ENOMEM;
    return -1;
}

/* How much can be read straight into the buffer without growing it. A client that has sent one
 * large request is likely to send another, so it gets a spare before its bytes come. */
static size_t room_for_large_request(struct inbox *inbox)
{
    struct buffer *buffer = &inbox->buffer;
    if (!buffer->data && spares_take(buffer, inbox->last_large))
        inbox->used_at = events_now;
    return buffer_is_large(buffer) ? buffer->capacity - buffer->end - 1 : 0;
}

ssize_t inbox_receive(struct inbox *inbox, int fd, size_t most)
{
    struct buffer *buffer = &inbox->buffer;
    size_t room = inbox->last_large ? room_for_large_request(inbox) : 0;
    if (!room && buffer->capacity >= READ_SIZE) {
        if (!spares_reserve(buffer, READ_SIZE))
            return out_of_memory();
        room = READ_SIZE;
    } else if (!room && buffer->capacity - buffer->end > READ_SIZE / 2) {
        room = buffer->capacity - buffer->end - 1;
    }
    char *space = room ? buffer->data + buffer->end : shared;
    most = MIN(room ?: READ_SIZE, most);
    ssize_t size = inbox->files ? passed_files_receive(inbox->files, fd, space, most)
                                : recv(fd, space, most, 0);
    if (size <= 0)
        return size;
    if (!room) {
        if (!(space = spares_reserve(buffer, (size_t)size)))
            return out_of_memory();
        memcpy(space, shared, (size_t)size);
    }
    buffer_commit(buffer, (size_t)size);
    return size;
}

ssize_t inbox_bypass(struct inbox *inbox, int fd, struct iovec room, size_t most)
{
    ssize_t size = recv(fd, room.iov_base, MIN(room.iov_len, most), 0);
    inbox->consumed += size > 0 ? (size_t)size : 0;
    return size;
}

bool inbox_accept_files(struct inbox *inbox)
{
    inbox->files = inbox->files ?: passed_files_new();
    return inbox->files != NULL;
}

void inbox_close_files(struct inbox *inbox)
{
    passed_files_free(inbox->files);
    inbox->files = NULL;
}

ssize_t inbox_discard(int fd)
{
    return recv(fd, shared, sizeof shared, 0);
}

static bool copy_to(struct buffer *copy, const char *bytes, size_t size)
{
    *copy = (struct buffer){0};
    return !size || (spares_reserve(copy, size) && buffer_try_append(copy, bytes, size));
}

/* It copies the request or what follows it, whichever is smaller. */
bool inbox_detach(struct inbox *inbox, size_t size, struct buffer *detached)
{
    struct buffer *buffer = &inbox->buffer, rest;
    size_t rest_size = buffer_size(buffer) - size;
    if (rest_size <= size && spares_is_snug(buffer->capacity, size)) {
        if (!copy_to(&rest, buffer_bytes(buffer) + size, rest_size))
            return false;
        buffer_truncate(buffer, size);
        *detached = *buffer;
        *buffer = rest;
    } else {
        if (!copy_to(detached, buffer_bytes(buffer), size))
            return false;
        buffer_consume(buffer, size);
        if (!rest_size)
            spares_release(buffer);
    }
    inbox->consumed += size;
    inbox->last_large = size;
    return true;
}

void inbox_truncate(struct inbox *inbox, size_t size)
{
    buffer_truncate(&inbox->buffer, size);
    if (!size)
        inbox_free(inbox);
}

void inbox_shrink_if_unused(struct inbox *inbox)
{
    spares_shrink_if_unused(&inbox->buffer, &inbox->used_at);
}

void inbox_free(struct inbox *inbox)
{
    spares_release(&inbox->buffer);
}
