/* Stands in for the real header to show what links cost: this heap finds its free slots in the
 * bitmap and never touches them. A run's `head` is where the search starts. Only an empty cache
 * sends a thread to a run, so the search meets no cached slot. */
#pragma once

#include "allocator/layout.h"

static inline void link_cached(const struct link_key *key, void *slot)
{
    (void)key, (void)slot;
}

static inline bool link_is_cached(const struct link_key *key, const void *slot)
{
    (void)key, (void)slot;
    return true;
}

static inline void link_clear(void *slot)
{
    (void)slot;
}

static inline void list_push(struct run *run, const struct link_key *key, void *slot, size_t index)
{
    (void)key, (void)slot;
    run->head = (uint16_t)(smaller((uint16_t)(run->head - 1), index) + 1);
}

static inline void list_push_cached(struct run *run, void *slot, size_t index)
{
    list_push(run, NULL, slot, index);
}

static inline size_t list_pop(struct run *run, const struct link_key *key)
{
    (void)key;
    size_t index = run->head - (size_t)1, size = slot_size(run);
    for (size_t offset = run->unit * UNIT + index * size;
         peek(live_word(offset)) & granule_bit(offset); offset += size)
        index++;
    bool is_last = run->room == run->capacity - run->carved + 1;
    run->head = is_last ? 0 : (uint16_t)(index + 2);
    return index;
}

static inline void list_erase(struct run *run, const struct link_key *key)
{
    (void)run, (void)key;
}
