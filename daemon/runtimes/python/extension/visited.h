/* The set of objects that a walk has met: one bit for each 16 bytes of the address space, in pages
 * that take memory only where objects lie. It is no part of the heap, and leaves no hole in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum visited_answer { VISITED_NEW, VISITED_BEFORE, VISITED_NO_MEMORY };

enum {
    VISITED_ADDRESS_BITS = 48,
    VISITED_REGION_BITS = 32,
    VISITED_GRAIN_BITS = 4, /* no object is smaller */
};

/* All zeros is the empty set. */
struct visited {
    uint64_t *regions[1 << (VISITED_ADDRESS_BITS - VISITED_REGION_BITS)];
};

/* NULL when there is no memory. */
struct visited *visited_open(void);
void visited_close(struct visited *visited);

enum visited_answer visited_add(struct visited *visited, const void *object);
