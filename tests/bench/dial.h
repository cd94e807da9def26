/* Connects to a server on this machine. */
#pragma once

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

/* `address` is the absolute path of a Unix socket, or a port on loopback. Returns a blocking
 * socket; a failure ends the program. */
static inline int dial(const char *address)
{
    bool is_path = address[0] == '/';
    int on = 1, fd = socket(is_path ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    struct sockaddr_in port = {.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)strtoul(address, NULL, 10)),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
    snprintf(path.sun_path, sizeof path.sun_path, "%s", address);
    if (fd < 0 || (is_path ? connect(fd, (struct sockaddr *)&path, sizeof path)
                           : connect(fd, (struct sockaddr *)&port, sizeof port)))
        err(1, "cannot connect to %s", address);
    if (!is_path)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd;
}
