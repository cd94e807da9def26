/* Runs: their free lists, their owners, and their conversion to a new key. */
#pragma once

#include "allocator/fault.h"
#include "allocator/list.h"

/* Marks the free slot at a granule allocated. Whatever a link says, no slot goes out twice. */
static inline void *slot_hand_out(size_t granule)
{
    char *slot = heap.base + granule * GRANULE;
    _Atomic uint64_t *word = live_word_at(granule);
    uint64_t live = peek(word);
    if (unlikely(test_and_put(&live, granule, true)))
        heap_die("forged link to the allocated block", slot);
    poke(word, live);
    return slot;
}

static inline size_t granule_of_slot(const struct run *run, size_t index)
{
    return run->unit * UNIT_GRANULES + index * run->slot_granules;
}

/* The index of the slot that lies so many bytes into the run. */
static inline size_t slot_index(const struct run *run, size_t within)
{
    return within * run->reciprocal >> 32;
}

/* Takes a slot from a run that has room. The caller sees to the run's ring. */
static ALWAYS_INLINE void *run_take(struct run *run, const struct link_key *key)
{
    void *slot;
    if (run->head) {
        slot = slot_hand_out(granule_of_slot(run, list_pop(run, key)));
        link_clear(slot);
    } else {
        if (unlikely(run->carved == run->capacity))
            heap_die("forged link cut short the free list of the run at", unit_start(run->unit));
        slot = slot_hand_out(granule_of_slot(run, run->carved));
        run->carved++;
    }
    run->room--;
    return slot;
}

/* Puts a slot on the run's free list. The caller sees to its live bit and to the run's ring. */
static inline void run_put(struct run *run, const struct link_key *key, void *slot)
{
    list_push(run, key, slot, slot_index(run, offset_of(slot) - run->unit * UNIT));
    run->room++;
}

/* Carves so many slots, which the run must have, into entries for a cache. The last is the lowest.
 */
void heap_run_carve(struct run *run, const struct link_key *key, struct cached_slot *entries,
                    size_t count);
/* Puts cached slots on the run's free list, from the one below `top` downwards, as long as they lie
 * in the run and not below `bottom`. The first must. Returns the new top. */
struct cached_slot *heap_run_put_cached(struct run *run, struct cached_slot *top,
                                        const struct cached_slot *bottom);
/* Moves the pending frees of one of the run's units to its free list. For the run's owner. */
void heap_run_gather(struct run *run, const struct link_key *key, size_t unit);
/* The length of a run whose slots have this size. */
size_t heap_run_units(size_t size);
/* Whether another thread has freed every slot, so that the owner has no reason to look at it. */
bool heap_run_is_all_pending(const struct run *run);
/* The slots that are allocated, by the bitmaps alone. */
size_t heap_run_count_allocated(const struct run *run);

/* The rest need the heap's lock. */

/* A new run with no link in it, on no ring, or NULL. */
struct run *heap_run_create(unsigned size_class, uint64_t owner);
/* For a run with no link left in it. */
void heap_run_release(struct run *run);
/* Releases a run that is all pending. Its owner must be kept from gathering. */
void heap_run_reclaim(struct run *run);
/* Returns to the system the pages that only pending blocks cover. Likewise. */
void heap_run_purge_pending(const struct run *run);
void heap_unit_retag(size_t unit, uint64_t owner, unsigned size_class);
/* Gives a run that is on no ring to `owner`, with the frees that are pending in it. */
void heap_run_transfer(struct run *run, const struct link_key *key, uint64_t owner);
/* Leaves a run that nobody owns among the orphans, or releases it if it is empty. */
void heap_run_abandon(struct run *run, const struct link_key *key);

/* Aborts unless each free slot holds a valid link. Reads nothing if the run's key is erased. */
void heap_run_check(const struct run *run);
/* Checks an inherited run, rebuilds its list from the bitmap under this process's key, and
 * abandons it. No link is followed. */
void heap_run_convert(struct run *run);
