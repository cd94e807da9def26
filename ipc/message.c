#include "ipc/message.h"

#include "ipc/rights.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

_Static_assert((int)MESSAGE_FDS <= (int)RIGHTS_MAX_FDS, "a message's descriptors must fit");

bool message_send(int socket, struct message message, const char *text, const int *fds)
{
    struct iovec parts[] = {
        {&message, sizeof message},
        {(char *)text, text ? strnlen(text, MESSAGE_TEXT_MAX - 1) : 0},
    };
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};
    union rights rights;
    size_t fd_count = 0;
    while (fds && fd_count < MESSAGE_FDS && fds[fd_count] >= 0)
        fd_count++;
    if (fd_count)
        rights_attach(&packet, &rights, fds, fd_count);
    ssize_t sent;
    do
        sent = text || fd_count ? sendmsg(socket, &packet, MSG_NOSIGNAL)
                                : send(socket, &message, sizeof message, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent >= 0;
}

static ssize_t receive_with_fds(int socket, struct iovec *space, int *fds)
{
    union rights rights;
    struct msghdr packet = {.msg_iov = space, .msg_iovlen = 1};
    rights_expect(&packet, &rights, MESSAGE_FDS);
    for (int i = 0; i < MESSAGE_FDS; i++)
        fds[i] = -1;
    ssize_t size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
    if (size >= 0)
        rights_take(&packet, fds);
    return size;
}

enum message_result message_receive(int socket, struct message_received *received, int *fds)
{
    struct iovec space = {received, sizeof received->message + MESSAGE_TEXT_MAX};
    ssize_t size;
    /* A peer that ends with messages unread resets the socket. That error is reported first, and
     * what the peer had sent can still be read after it. */
    do
        size = fds ? receive_with_fds(socket, &space, fds)
                   : recv(socket, space.iov_base, space.iov_len, 0);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? MESSAGE_NONE : MESSAGE_CLOSED;

    /* The space is larger than any packet that message_send makes, so one that fills it is garbage.
     */
    if ((size_t)size < sizeof received->message || (size_t)size == space.iov_len ||
        received->message.type < MESSAGE_BELL || received->message.type >= MESSAGE_TYPES)
        return MESSAGE_GARBAGE;
    received->text[(size_t)size - sizeof received->message] = '\0';
    return MESSAGE_OK;
}

void message_close_fds(const int *fds)
{
    for (int i = 0; i < MESSAGE_FDS; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}
