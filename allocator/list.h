/* Everything that reads or writes a link on the way in and out of the heap. */
#pragma once

#include "allocator/fault.h"
#include "allocator/layout.h"

static inline void link_cached(const struct link_key *key, void *slot)
{
    *(link_word *)slot = link_encode(key, slot, 0);
}

static inline void link_check_cached(const struct link_key *key, const void *slot)
{
    if (unlikely(*(const link_word *)slot != link_encode(key, slot, 0)))
        heap_die_of_link(key, slot);
}

/* A link that the program could read would tell it about the key. */
static inline void link_clear(void *slot)
{
    *(link_word *)slot = 0;
}

static inline void list_push(struct run *run, const struct link_key *key, void *slot, size_t index)
{
    *(link_word *)slot = link_encode(key, slot, run->head);
    run->head = (uint16_t)(index + 1);
}

/* For a list that is not empty. A link can lead only to a carved slot of the same run. */
static inline void *list_pop(struct run *run, const struct bin *bin)
{
    char *slot = unit_start(run->unit) + (size_t)(run->head - 1) * bin->size;
    uint64_t next = link_decode(&bin->key, slot, *(link_word *)slot);
    if (unlikely(next > run->carved))
        heap_die_of_link(&bin->key, slot);
    run->head = (uint16_t)next;
    return slot;
}
