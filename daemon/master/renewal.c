#include "daemon/master/renewal.h"

#include "daemon/runtimes/build.h"
#include "daemon/util/open_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

static struct buffer plan; /* of struct renewal */

void renewal_plan(struct renewal step)
{
    buffer_append(&plan, &step, sizeof step);
}

static bool duplicate(int fd, struct renewal_slot slot)
{
    return dup3(fd, slot.fd, slot.closes_on_exec ? O_CLOEXEC : 0) >= 0;
}

/* Moves `fd`, the result of a call that may have failed, into the slot. */
static bool install(int fd, struct renewal_slot slot)
{
    return fd >= 0 && fcntl(fd, F_SETFL, slot.status_flags) == 0 && duplicate(fd, slot) &&
           close(fd) == 0;
}

static bool reopen(const struct renewal *step)
{
    int fd = open_files_reopen(step->slot.fd, step->slot.status_flags);
    return fd >= 0 && (step->position <= 0 || lseek(fd, step->position, SEEK_SET) >= 0) &&
           duplicate(fd, step->slot) && close(fd) == 0;
}

/* Reading it gives the end of the stream, and writing gives EPIPE. It keeps the family of the
 * connection that it stands for, so that its owner can still set that family's options. */
static int closed_socket(struct renewal_socket like)
{
    int ends[2];
    if (like.domain == AF_UNIX) {
        if (socketpair(AF_UNIX, like.type, 0, ends) < 0)
            return -1;
        close(ends[1]);
        return ends[0];
    }
    int fd = socket(like.domain, like.type, like.protocol);
    /* This takes effect, although it reports that the socket is not connected. */
    if (fd >= 0)
        shutdown(fd, SHUT_RDWR);
    return fd;
}

bool renewal_apply(const struct renewal *step)
{
    struct renewal_slot slot = step->slot;
    int ends[2];
    switch (step->kind) {
    case RENEW_FILE:
        return reopen(step);
    case RENEW_DUPLICATE:
        return duplicate(step->other.fd, slot);
    case RENEW_SOCKET:
        return install(socket(step->socket.domain, step->socket.type, step->socket.protocol), slot);
    case RENEW_CLOSED_SOCKET:
        return install(closed_socket(step->socket), slot);
    case RENEW_SOCKET_PAIR:
        return socketpair(AF_UNIX, step->socket.type, 0, ends) == 0 && install(ends[0], slot) &&
               install(ends[1], step->other);
    case RENEW_PIPE:
        return pipe(ends) == 0 && install(ends[0], slot) && install(ends[1], step->other);
    case RENEW_EVENTFD:
        return install(eventfd(0, step->is_semaphore ? EFD_SEMAPHORE : 0), slot);
    case RENEW_TIMERFD:
        return install(timerfd_create(step->timer.clock, 0), slot) &&
               timerfd_settime(slot.fd, 0, &step->timer.setting, NULL) == 0;
    case RENEW_EPOLL:
        return install(epoll_create1(0), slot);
    case RENEW_WATCH: {
        struct epoll_event watch = step->watch;
        return epoll_ctl(slot.fd, EPOLL_CTL_ADD, step->other.fd, &watch) == 0;
    }
    case RENEW_CONTENT:
        return write(slot.fd, step->content.data, buffer_size(&step->content)) >= 0;
    }
    return false;
}

bool renewal_apply_all(void)
{
    const struct renewal *steps = (const struct renewal *)plan.data;
    for (size_t i = 0; i < buffer_size(&plan) / sizeof *steps; i++)
        if (!renewal_apply(&steps[i]))
            return build_fail("cannot renew descriptor %d, which the build left open: %s",
                              steps[i].slot.fd, strerror(errno));
    return true;
}
