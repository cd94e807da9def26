#include "daemon/broker/front/http_peer.h"

#include "ipc/tcp_socket.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

static void write_host(const struct in6_addr *address, char *text)
{
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(address);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &address->s6_addr[is_v4 ? 12 : 0], text,
              INET6_ADDRSTRLEN);
}

/* False for a Unix socket. */
static bool describe(int fd, typeof(getsockname) *get, struct in6_addr *address,
                     struct http_address *text)
{
    union tcp_address name = {.v6 = {0}};
    if (get(fd, &name.any, &(socklen_t){sizeof name}) < 0 || name.any.sa_family == AF_UNIX)
        return false;
    *address = name.v6.sin6_addr;
    if (name.any.sa_family == AF_INET)
        *address = (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), name.v4.sin_addr.s_addr}};
    write_host(address, text->host);
    snprintf(text->port, sizeof text->port, "%u", ntohs(name.v4.sin_port));
    return true;
}

/* A client that has already gone has no address, and is trusted no more than any stranger. */
void http_peer_identify(struct http_peer *peer, int fd)
{
    struct in6_addr own;
    peer->kind = describe(fd, getsockname, &own, &peer->server) ? HTTP_PEER_TCP : HTTP_PEER_UNIX;
    if (peer->kind == HTTP_PEER_TCP)
        describe(fd, getpeername, &peer->address, &peer->client);
}

static bool is_separator(char byte)
{
    return byte == ',' || byte == ' ' || byte == '\t';
}

/* Takes the last item off a list. It is empty when there is none left. */
static struct resp_string take_last(struct resp_string *list)
{
    while (list->size && is_separator(list->bytes[list->size - 1]))
        list->size--;
    size_t end = list->size;
    while (list->size && !is_separator(list->bytes[list->size - 1]))
        list->size--;
    return (struct resp_string){list->bytes + list->size, end - list->size};
}

/* Each proxy adds its own client at the end, so the visitor is the last one that is no trusted
 * proxy. Returns whether the search goes on in an earlier header. */
static bool follow(struct resp_string list, const struct conf_networks *trusted,
                   struct http_address *visitor)
{
    for (struct resp_string item; (item = take_last(&list)).size;) {
        char text[INET6_ADDRSTRLEN + 1];
        struct in6_addr address;
        snprintf(text, sizeof text, "%.*s", (int)item.size, item.bytes);
        if (!conf_read_address(text, &address))
            return false;
        write_host(&address, visitor->host);
        *visitor->port = '\0';
        if (!conf_networks_have(trusted, &address))
            return false;
    }
    return true;
}

struct http_visitor http_peer_visitor(const struct http_peer *peer, const struct http_head *head,
                                      const struct conf_networks *trusted)
{
    struct http_visitor visitor = {.address = peer->client,
                                   .is_forwarded = peer->kind == HTTP_PEER_UNIX ||
                                                   conf_networks_have(trusted, &peer->address)};
    bool seeks_address = true, seeks_scheme = true;
    for (size_t i = visitor.is_forwarded ? head->header_count : 0; i--;) {
        struct http_header header = head->headers[i];
        if (seeks_address && resp_is(header.name, "X-Forwarded-For")) {
            seeks_address = follow(header.value, trusted, &visitor.address);
        } else if (seeks_scheme && resp_is(header.name, "X-Forwarded-Proto")) {
            visitor.is_https = resp_is(take_last(&header.value), "https");
            seeks_scheme = false;
        }
    }
    return visitor;
}
