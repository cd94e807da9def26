/* A bin is one thread's share of one size class: a cache of the slots that it freed last, and its
 * runs that have room. Only that thread touches it.
 *
 * The fast paths use the cache alone. The longer a thread only allocates or only frees, the more
 * slots pass between the cache and the runs at a time. */
#pragma once

#include "allocator/list.h"

static inline unsigned heap_bin_class(const struct thread_heap *self, const struct bin *bin)
{
    return (unsigned)(bin - self->bins);
}

static inline bool cache_is_empty(const struct bin *bin)
{
    return (uint32_t)(uintptr_t)bin->top == bin->bottom;
}

static inline bool cache_is_full(const struct bin *bin)
{
    return (uint32_t)(uintptr_t)bin->top == bin->limit;
}

/* Frees a block into a cache that is not full. `rest` is its word of the live bitmap, less the
 * block. */
static inline void cache_free(struct bin *bin, struct cached_slot entry, uint64_t rest)
{
    *bin->top++ = entry;
    link_cached(&bin->key, entry.slot);
    poke(entry.live_word, rest);
}

/* The bin, ready for use. */
struct bin *heap_bin_open(struct thread_heap *self, unsigned size_class);
/* A slot from the first of the bin's runs, of which it must have one. */
void *heap_bin_take(struct bin *bin);
/* Frees a block as cache_free does, when the cache is full. The bin need not be open: a thread may
 * come by full runs of a class that it has never used. */
void heap_bin_overflow(void *block, struct bin *bin, _Atomic uint64_t *word, uint64_t rest);
/* Puts a run where it belongs once its owner has added to its room. Takes the lock. */
void heap_bin_settle(struct bin *bin, struct run *run, bool was_full);
/* Gives back the slots in the deep row, if a class has it. Call it before taking memory for
 * anything else, so that the row does not add to the peak. Takes the lock. */
void heap_bin_vacate_deep_row(struct thread_heap *self);
/* Gives back the class's cached slots and its empty run. */
void heap_bin_trim(struct thread_heap *self, unsigned size_class);
