#include "allocator/remote.h"

#include "allocator/generation.h"
#include "allocator/inherit.h"
#include "allocator/run.h"
#include "allocator/thread.h"

static struct thread_heap *attached_owner(uint64_t tag)
{
    uint32_t number = (uint32_t)tag >> TAG_THREAD_SHIFT;
    struct thread_heap *thread = number ? &heap.now->threads[number - 1] : NULL;
    return thread && atomic_load(&thread->attached) ? thread : NULL;
}

/* Takes over the run of a unit that has no owner. False if it has one after all. */
static bool adopt(size_t unit)
{
    struct thread_heap *self = heap_self;
    heap_lock();
    uint64_t tag = peek(tag_at(unit));
    unsigned size_class = tag & TAG_CLASS;
    bool is_owned = attached_owner(tag) != NULL;
    if (is_owned || !is_small(size_class)) {
        heap_unlock();
        return !is_owned;
    }
    struct run *run = run_holding(unit);
    if (run->room)
        ring_remove(&heap.now->orphans[size_class], run);
    if (self->tag) {
        struct bin *bin = heap_thread_bin(self, size_class);
        heap_run_transfer(run, &bin->key, self->tag);
        heap_unlock();
        heap_thread_settle(bin, run, true);
    } else {
        struct link_key key = heap_key_for(size_class);
        heap_run_transfer(run, &key, heap.nobody);
        heap_run_abandon(run, &key);
        heap_unlock();
    }
    return true;
}

/* Sees that someone will gather the unit's pending frees. Its run may have been emptied, released
 * and replaced since they were marked: a needless notice is harmless. */
static void announce(size_t unit)
{
    struct thread_heap *owner;
    for (;;) {
        uint64_t tag = atomic_load(tag_at(unit));
        if (tag & TAG_QUEUED)
            return;
        owner = attached_owner(tag);
        if (!owner && adopt(unit))
            return;
        if (owner && atomic_compare_exchange_strong(tag_at(unit), &tag, tag | TAG_QUEUED))
            break;
    }
    uint32_t first = atomic_load(&owner->inbox);
    do
        run_at(unit)->inbox_next = first;
    while (!atomic_compare_exchange_weak(&owner->inbox, &first, (uint32_t)unit + 1));
    if (!atomic_load(&owner->attached))
        heap_remote_collect(owner);
}

void heap_remote_collect(struct thread_heap *thread)
{
    if (!atomic_load(&thread->inbox))
        return;
    struct thread_heap *self = heap_self;
    for (uint32_t next = atomic_exchange(&thread->inbox, 0); next;) {
        size_t unit = next - 1;
        next = run_at(unit)->inbox_next;
        uint64_t tag = atomic_fetch_and(tag_at(unit), ~TAG_QUEUED);
        if (owner_in(tag) != self->tag) {
            announce(unit);
            continue;
        }
        struct bin *bin = heap_thread_bin(self, tag & TAG_CLASS);
        struct run *run = run_holding(unit);
        bool was_full = run->room == 0;
        heap_run_gather(run, &bin->key, unit);
        heap_thread_settle(bin, run, was_full);
    }
}

void heap_remote_free(void *block)
{
    size_t offset = offset_of(block), unit = offset / UNIT;
    uint64_t bit = granule_bit(offset);
    if (atomic_fetch_or(pending_word(offset), bit) & bit)
        heap_die_of_pointer(USE_FREE, block);
    uint64_t tag = atomic_load(tag_at(unit));
    if (is_inherited(tag))
        heap_inherit_freed(offset);
    else if (!(tag & TAG_QUEUED))
        announce(unit);
}
