/* Who is at the other end of a connection, and who a trusted proxy there says that its visitor is.
 */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/front/http_parser.h"

#include <netinet/in.h>

struct http_address {
    char host[INET6_ADDRSTRLEN], port[6]; /* both empty on a Unix socket */
};

struct http_peer {
    enum { HTTP_PEER_UNKNOWN, HTTP_PEER_UNIX, HTTP_PEER_TCP } kind;
    struct in6_addr address; /* an IPv4 address is mapped */
    struct http_address client, server;
};

struct http_visitor {
    struct http_address address;
    bool is_https;
    bool is_forwarded; /* the peer is trusted, so its X-Forwarded-For and -Proto count */
};

void http_peer_identify(struct http_peer *peer, int fd);

struct http_visitor http_peer_visitor(const struct http_peer *peer, const struct http_head *head,
                                      const struct conf_networks *trusted);
