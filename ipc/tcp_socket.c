#include "ipc/tcp_socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool tcp_socket_resolve(const char *text, union tcp_address *address)
{
    char host[NI_MAXHOST];
    const char *colon = strrchr(text, ':');
    int brackets = *text == '[';
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
    struct addrinfo *list,
        hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(*host && strcmp(host, "*") != 0 ? host : NULL, colon + 1, &hints, &list) != 0) {
        errno = EADDRNOTAVAIL;
        return false;
    }
    /* Of a name's addresses, every client can reach the one for IPv4. */
    const struct addrinfo *chosen = list;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    chosen = chosen->ai_family == AF_INET ? chosen : list;
    *address = (union tcp_address){.v6 = {0}};
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(list);
    return true;
}

bool tcp_socket_is_every_address(const union tcp_address *address)
{
    return address->any.sa_family == AF_INET ? address->v4.sin_addr.s_addr == INADDR_ANY
                                             : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

bool tcp_socket_is_same(const union tcp_address *one, const union tcp_address *other)
{
    if (one->v4.sin_port != other->v4.sin_port)
        return false;
    if (tcp_socket_is_every_address(one) || one->any.sa_family != other->any.sa_family)
        return tcp_socket_is_every_address(one) && tcp_socket_is_every_address(other);
    return one->any.sa_family == AF_INET
               ? one->v4.sin_addr.s_addr == other->v4.sin_addr.s_addr
               : IN6_ARE_ADDR_EQUAL(&one->v6.sin6_addr, &other->v6.sin6_addr);
}

void tcp_socket_send_promptly(int listener)
{
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

void tcp_socket_share_port(int fd, bool shares)
{
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){shares}, sizeof(int));
}

int tcp_socket_listen(const union tcp_address *address, bool shares_port)
{
    enum { BACKLOG = 1 << 16 }; /* the kernel lowers it to net.core.somaxconn */
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    tcp_socket_send_promptly(fd);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    tcp_socket_share_port(fd, shares_port);
    if (bind(fd, &address->any, sizeof *address) == 0 && listen(fd, BACKLOG) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}
