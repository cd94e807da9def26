#include "ipc/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MESSAGE_FDS * sizeof(int))];
};

bool message_send(int socket, struct message message, const char *text, const int *fds)
{
    struct iovec parts[] = {
        {&message, sizeof message},
        {(char *)text, text ? strnlen(text, MESSAGE_TEXT_MAX - 1) : 0},
    };
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};
    union rights rights = {.bytes = {0}};
    size_t fds_size = 0;
    for (int i = 0; fds && i < MESSAGE_FDS && fds[i] >= 0; i++)
        fds_size += sizeof *fds;
    if (fds_size) {
        rights.header.cmsg_len = CMSG_LEN(fds_size);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), fds, fds_size);
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(fds_size);
    }
    ssize_t sent;
    do
        sent = text || fds_size ? sendmsg(socket, &packet, MSG_NOSIGNAL)
                                : send(socket, &message, sizeof message, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent >= 0;
}

static ssize_t receive_with_fds(int socket, struct iovec *space, int *fds)
{
    union rights rights;
    struct msghdr packet = {
        .msg_iov = space, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    for (int i = 0; i < MESSAGE_FDS; i++)
        fds[i] = -1;
    ssize_t size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
    if (size >= 0 && CMSG_FIRSTHDR(&packet) && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(&rights.header), rights.header.cmsg_len - CMSG_LEN(0));
    return size;
}

enum message_result message_receive(int socket, struct message_received *received, int *fds)
{
    struct iovec space = {received, sizeof received->message + MESSAGE_TEXT_MAX};
    ssize_t size;
    /* A peer that ends with mail unread resets the socket, ahead of the last words that it sent. */
    do
        size = fds ? receive_with_fds(socket, &space, fds)
                   : recv(socket, space.iov_base, space.iov_len, 0);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? MESSAGE_NONE : MESSAGE_CLOSED;

    /* A packet that fills the space is longer than any that message_send makes. */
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
