/* Each thread's bins: where they get their runs, and what becomes of those when it ends. */
#pragma once

#include "allocator/layout.h"

/* Never null: a thread with no heap has one of zeros, on which every fast path fails. */
extern INTERNAL THREAD_LOCAL struct thread_heap *heap_self;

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

void heap_thread_setup(void);
/* Forgets this thread's heap without touching it. */
void heap_thread_disown(void);
/* A slot for a thread whose bin has none at hand, or NULL. */
void *heap_thread_refill(unsigned size_class);
/* The bin, ready for use. */
struct bin *heap_thread_bin(struct thread_heap *self, unsigned size_class);
/* Counts a free in a class that has no cache, by which the class may earn one. */
void heap_thread_missed_cache(unsigned size_class);
/* Puts a run where it belongs once its owner has added to its room. Takes the lock. */
void heap_thread_settle(struct bin *bin, struct run *run, bool was_full);
/* Gives back this thread's cached slots and empty runs. */
void heap_thread_trim(void);
