#include "ipc/unix_socket.h"

#include "ipc/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int fail(int fd, int error)
{
    if (fd >= 0)
        close(fd);
    errno = error;
    return -1;
}

static int open_socket(const char *path, int flags, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path)
        return fail(-1, ENAMETOOLONG);
    memcpy(address->sun_path, path, strlen(path));
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
}

static int connect_with(const char *path, int flags)
{
    struct sockaddr_un address;
    int fd = open_socket(path, flags, &address);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return fail(fd, errno);
    return fd;
}

int unix_socket_connect(const char *path)
{
    return connect_with(path, 0);
}

static int remove_if_stale(const char *path)
{
    struct stat file;
    if (lstat(path, &file) < 0)
        return errno == ENOENT ? 0 : -1;
    if (!S_ISSOCK(file.st_mode))
        return fail(-1, ENOTSOCK);
    int fd = connect_with(path, SOCK_NONBLOCK);
    if (fd >= 0 || errno == EAGAIN || errno == EPROTOTYPE)
        return fail(fd, EADDRINUSE);
    return errno == ECONNREFUSED ? unlink(path) : -1;
}

int unix_socket_listen(const char *path)
{
    struct sockaddr_un address;
    int fd = open_socket(path, SOCK_NONBLOCK, &address);
    /* The file takes its mode from the socket. */
    if (fd < 0 || remove_if_stale(path) < 0 || fchmod(fd, 0600) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, INT_MAX) < 0)
        return fail(fd, errno);
    return fd;
}

static int open_abstract(const char *name, bool listens)
{
    struct sockaddr_un address;
    int fd = open_socket(name, SOCK_NONBLOCK, &address);
    if (fd < 0)
        return -1;
    memcpy(address.sun_path + 1, name, strlen(name));
    address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    if (listens ? bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, INT_MAX) < 0
                : connect(fd, (struct sockaddr *)&address, size) < 0 || fcntl(fd, F_SETFL, 0) < 0)
        return fail(fd, errno);
    return fd;
}

int unix_socket_connect_abstract(const char *name)
{
    return open_abstract(name, false);
}

int unix_socket_listen_abstract(const char *name)
{
    return open_abstract(name, true);
}

uid_t unix_socket_peer_user(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.uid;
}

ssize_t unix_socket_send_file(int fd, const char *bytes, size_t size, int file)
{
    union rights rights;
    struct msghdr packet = {.msg_iov = &(struct iovec){(char *)bytes, size}, .msg_iovlen = 1};
    rights_attach(&packet, &rights, &file, 1);
    return sendmsg(fd, &packet, MSG_NOSIGNAL | MSG_DONTWAIT);
}

ssize_t unix_socket_receive_file(int fd, char *space, size_t size, int *file)
{
    union rights rights;
    struct msghdr packet = {.msg_iov = &(struct iovec){space, size}, .msg_iovlen = 1};
    rights_expect(&packet, &rights, 1);
    ssize_t received = recvmsg(fd, &packet, MSG_CMSG_CLOEXEC);
    *file = UNIX_SOCKET_NO_FILE;
    if (received > 0 && !rights_take(&packet, file) && (packet.msg_flags & MSG_CTRUNC))
        *file = UNIX_SOCKET_LOST_FILE;
    return received;
}
