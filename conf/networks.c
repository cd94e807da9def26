#include "conf/networks.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool conf_read_address(const char *text, struct in6_addr *address)
{
    *address = (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), 0}};
    return inet_pton(AF_INET, text, &address->s6_addr32[3]) == 1 ||
           inet_pton(AF_INET6, text, address) == 1;
}

bool conf_read_network(const char *text, struct conf_network *network)
{
    char host[INET6_ADDRSTRLEN + 1];
    const char *slash = strchrnul(text, '/');
    snprintf(host, sizeof host, "%.*s", (int)(slash - text), text);
    unsigned long bits = strchr(host, ':') ? 128 : 32,
                  prefix = *slash ? strtoul(slash + 1, NULL, 10) : bits;
    network->prefix = (unsigned)(128 - bits + prefix);
    return conf_read_address(host, &network->address) && prefix <= bits &&
           (!*slash || (slash[1] && !slash[1 + strspn(slash + 1, "0123456789")]));
}

static bool is_within(const struct conf_network *network, const struct in6_addr *address)
{
    unsigned bytes = network->prefix / 8, bits = network->prefix % 8;
    return memcmp(&network->address, address, bytes) == 0 &&
           (!bits ||
            (network->address.s6_addr[bytes] ^ address->s6_addr[bytes]) >> (8 - bits) == 0);
}

bool conf_networks_have(const struct conf_networks *networks, const struct in6_addr *address)
{
    for (size_t i = 0; i < networks->count; i++)
        if (is_within(&networks->list[i], address))
            return true;
    return false;
}
