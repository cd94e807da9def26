/* Sets of IP addresses. An IPv4 address is held as the IPv6 address that it maps to. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

struct conf_network {
    struct in6_addr address;
    unsigned prefix; /* the bits that count */
};

struct conf_networks {
    struct conf_network *list;
    size_t count;
};

/* The first reads an address, and the second an address with an optional "/BITS". Both return false
 * for any other text. */
bool conf_read_address(const char *text, struct in6_addr *address);
bool conf_read_network(const char *text, struct conf_network *network);

bool conf_networks_have(const struct conf_networks *networks, const struct in6_addr *address);
