#include "ipc/unix_socket.h"

#include <errno.h>
#include <limits.h>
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
