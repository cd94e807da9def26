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

/* Points the link of a cached slot to the list. Any damage to it stays, for its next check. */
static inline void list_push_cached(struct run *run, void *slot, size_t index)
{
    *(link_word *)slot ^= run->head * LINK_SPREAD;
    run->head = (uint16_t)(index + 1);
}

/* Takes the first slot off a list that is not empty, and returns its index. A link can lead only to
 * a carved slot of the same run. */
static inline size_t list_pop(struct run *run, const struct link_key *key)
{
    size_t index = run->head - (size_t)1, size = slot_size(run);
    const char *start = unit_start(run->unit), *slot = start + index * size;
    uint64_t next = link_decode(key, slot, *(const link_word *)slot);
    if (unlikely(next > run->carved))
        heap_die_of_link(key, slot);
    run->head = (uint16_t)next;
    __builtin_prefetch(start - size + next * size, 1);
    return index;
}

/* Checks and clears the links of an empty run, whose memory may come back as any block. */
static inline void list_erase(struct run *run, const struct link_key *key)
{
    const struct link_key own = *key;
    size_t carved = run->carved, size = slot_size(run);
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
