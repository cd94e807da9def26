/* Listening TCP sockets, by "HOST:PORT". An IPv6 address stands in brackets, and a host that is
 * empty or "*" is every address. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

union tcp_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* False, with errno EADDRNOTAVAIL, for a host that is unknown. */
bool tcp_socket_resolve(const char *text, union tcp_address *address);

bool tcp_socket_is_every_address(const union tcp_address *address);

/* Every way to say "every address" is the same. */
bool tcp_socket_is_same(const union tcp_address *one, const union tcp_address *other);

/* A socket that does not block and is close-on-exec, or -1 with errno set. */
int tcp_socket_listen(const union tcp_address *address, bool shares_port);

/* While both of them share their port, a socket for one address and a socket for every address can
 * be opened side by side. Each connection then goes to the one that names its address. */
void tcp_socket_share_port(int fd, bool shares);

/* The connections that it accepts then send each reply at once. */
void tcp_socket_send_promptly(int listener);
