/* A range of addresses that is mapped from its start as it is needed. The rest is not reserved, so
 * it counts against no limit: it lies where the kernel places nothing of its own accord. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct area {
    char *start;
    size_t mapped;
    size_t capacity;
};

enum { HOLES_MAX = 64 };

/* The parts of an area that have been unmapped again: in order, apart, and whole huge pages. */
struct holes {
    size_t count;
    struct hole {
        size_t from, to;
    } at[HOLES_MAX];
};

/* Chooses where the three areas lie. */
void heap_area_place(struct area *threads, struct area *chunks, struct area *blocks);
/* Maps the area up to at least `size`, in multiples of `step`. New memory reads as zeros, and
 * is on small pages. */
bool heap_area_grow(struct area *area, size_t size, size_t step);
void heap_area_shrink(struct area *area, size_t size);

/* Unmaps what it can of a range of zeros. There is a limit, since each hole splits a mapping. */
void heap_area_punch(const struct area *area, struct holes *holes, size_t from, size_t to);
/* Maps the range again wherever it has holes. */
bool heap_area_fill(const struct area *area, struct holes *holes, size_t from, size_t to);
