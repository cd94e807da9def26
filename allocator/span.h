/* Ranges of units: best fit, merging, and the return of memory to the system. The caller holds the
 * heap's lock. */
#pragma once

#include "allocator/layout.h"

struct span_request {
    size_t units;
    size_t spare_units; /* further ones, which may never be touched */
    size_t alignment;   /* in bytes */
    enum span_use use;
    bool is_zeroed; /* it is for calloc */
};

/* A span, or NULL. `*dirty`, if asked for, is the length of a prefix that covers all of it that may
 * not be zeros. */
struct run *heap_span_take(struct span_request request, size_t *dirty);
/* Grows or shrinks a span where it is, if it can. */
bool heap_span_resize(struct run *span, size_t units);
/* A frozen span is never used again: writing to it would cost more than a fresh one. */
void heap_span_release(size_t unit, size_t units);
/* Returns all free memory to the system. False if there was none. */
bool heap_span_purge_all(void);

/* Gives up the free spans, and moves the frontier to the end of its chunk. */
void heap_span_freeze(void);
