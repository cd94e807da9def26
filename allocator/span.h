/* Ranges of units: best fit, merging, and the return of memory to the system. The caller holds the
 * heap's lock. */
#pragma once

#include "allocator/layout.h"

/* A span of `units` that starts at a multiple of `alignment` bytes, or NULL. `*dirty`, if asked
 * for, is the length of a prefix that covers all of it that may not be zeros. */
struct run *heap_span_take(size_t units, size_t alignment, size_t *dirty);
/* Grows or shrinks a span where it is, if it can. */
bool heap_span_resize(struct run *span, size_t units);
/* A frozen span is never used again: writing to it would cost more than a fresh one. */
void heap_span_release(size_t unit, size_t units);
/* Returns all free memory to the system. False if there was none. */
bool heap_span_purge_all(void);

/* Sees that the next spans come from small pages, so that a new process stays small. */
void heap_span_start_small(void);
/* Gives up the free spans, and moves the frontier to the end of its chunk. */
void heap_span_freeze(void);
