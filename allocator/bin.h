/* A bin is one thread's share of one size class: a cache of the slots that it freed last, and its
 * runs that have room. Only that thread touches it. */
#pragma once

#include "allocator/layout.h"

static inline bool has_cache(const struct bin *bin)
{
    return bin->limit % CACHE_ROW != 0;
}

static inline bool cache_is_empty(const struct bin *bin)
{
    return bin->top % CACHE_ROW == 0;
}

static inline void cache_push(struct thread_heap *self, struct bin *bin, struct cached_slot entry)
{
    size_t top = bin->top;
    bin->top = (uint16_t)(top + sizeof entry);
    *(struct cached_slot *)((char *)self->cache + top) = entry;
}

static inline struct cached_slot cache_pop(struct thread_heap *self, struct bin *bin)
{
    size_t top = bin->top - sizeof(struct cached_slot);
    bin->top = (uint16_t)top;
    return *(struct cached_slot *)((char *)self->cache + top);
}

/* The bin, ready for use. */
struct bin *heap_bin_open(struct thread_heap *self, unsigned size_class);
/* Counts a free in a class that has no cache, by which the class may earn one. */
void heap_bin_missed_cache(unsigned size_class);
/* Puts a run where it belongs once its owner has added to its room. Takes the lock. */
void heap_bin_settle(struct bin *bin, struct run *run, bool was_full);
/* Gives back the class's cached slots and its empty run. */
void heap_bin_trim(struct thread_heap *self, unsigned size_class);
