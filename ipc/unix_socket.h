/* Unix stream sockets, by path. Descriptors are close-on-exec. Failure is -1, with errno set. */
#pragma once

#include <sys/types.h>

/* A socket that blocks. */
int unix_socket_connect(const char *path);

/* A socket that does not block, in a file that only its owner can open. It replaces a socket file
 * that nothing listens on. errno is EADDRINUSE if something does, and ENOTSOCK for another kind of
 * file. */
int unix_socket_listen(const char *path);

/* The same for a name in Linux's abstract namespace, which has no permissions. Connecting fails
 * rather than wait for a listener whose backlog is full. */
int unix_socket_connect_abstract(const char *name);
int unix_socket_listen_abstract(const char *name);

/* The user at the other end of a connection, or (uid_t)-1. */
uid_t unix_socket_peer_user(int fd);

/* As send, without blocking. The descriptor `file` goes with the first byte. */
ssize_t unix_socket_send_file(int fd, const char *bytes, size_t size, int file);

/* As recv. It sets `file` to the one descriptor that came along, or to one of these. */
enum { UNIX_SOCKET_NO_FILE = -1, UNIX_SOCKET_LOST_FILE = -2 };
ssize_t unix_socket_receive_file(int fd, char *space, size_t size, int *file);
