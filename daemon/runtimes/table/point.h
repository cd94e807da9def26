/* Reads the ends of ranges, and the keys that are looked up in them. */
#pragma once

#include "daemon/runtimes/table/text.h"

typedef unsigned __int128 uint128;

/* ::ffff:0.0.0.0 */
#define POINT_IPV4_BASE ((uint128)0xffff << 32)

struct point {
    uint128 value; /* an IPv4 address in its ::ffff: form; a negative integer in two's complement */
    bool address, negative;
};

static inline bool point_is_ipv4(uint128 address)
{
    return address >> 32 == POINT_IPV4_BASE >> 32;
}

/* An integer or an address; with `hex`, a hexadecimal integer. */
bool point_parse(struct resp_string text, bool hex, struct point *point);

/* Both ends from one cell: "1..5", "1-5", "10.0.0.0/8" or a single point. */
bool point_parse_span(struct resp_string text, bool hex, struct point *first, struct point *last);
