/* Everything that reads or writes a link on the way in and out of the heap. */
#pragma once

#include "allocator/fault.h"
#include "allocator/layout.h"

static inline void link_cached(const struct link_key *key, void *slot)
{
    *(link_word *)slot = link_encode(key, slot, 0);
}

static inline bool link_is_cached(const struct link_key *key, const void *slot)
{
    return *(const link_word *)slot == link_encode(key, slot, 0);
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
    char *before = unit_start(run->unit) - bin->size;
    char *slot = before + (size_t)run->head * bin->size;
    uint64_t next = link_decode(&bin->key, slot, *(link_word *)slot);
    if (unlikely(next > run->carved))
        heap_die_of_link(&bin->key, slot);
    run->head = (uint16_t)next;
    __builtin_prefetch(before + next * bin->size, 1);
    return slot;
}

/* Checks and clears the links of an empty run, whose memory may come back as any block. */
static inline void list_erase(struct run *run, const struct link_key *key, size_t size)
{
    const struct link_key own = *key;
    uint64_t carved = run->carved;
    /* A child that is forked meanwhile must expect no links here. */
    run->carved = 0;
    atomic_signal_fence(memory_order_seq_cst);
    char *slot = unit_start(run->unit);
    for (char *end = slot + carved * size; slot < end; slot += size) {
        if (unlikely(link_decode(&own, slot, *(link_word *)slot) > carved))
            heap_die_of_link(key, slot);
        link_clear(slot);
    }
}
