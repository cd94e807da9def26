/* Unix stream sockets, by path. Descriptors are close-on-exec. Failure is -1, with errno set. */
#pragma once

/* A socket that blocks. */
int unix_socket_connect(const char *path);

/* A socket that does not block, in a file that only its owner can open. It replaces a socket file
 * that nothing listens on. errno is EADDRINUSE if something does, and ENOTSOCK for another kind of
 * file. */
int unix_socket_listen(const char *path);
