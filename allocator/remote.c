#include "allocator/remote.h"

#include "allocator/bin.h"
#include "allocator/inherit.h"
#include "allocator/lock.h"
#include "allocator/run.h"

/* An owner is taken to be idle if so many units are queued, and then as many more are emptied. */
enum { BACKLOG_UNITS = 32 };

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
    unsigned size_class = class_in(tag);
    bool is_owned = attached_owner(tag) != NULL;
    if (is_owned || !is_small(size_class)) {
        heap_unlock();
        return !is_owned;
    }
    struct run *run = run_holding(unit);
    if (run->room)
        ring_remove(&heap.now->orphans[size_class], run);
    if (self->tag) {
        struct bin *bin = heap_bin_open(self, size_class);
        heap_run_transfer(run, &bin->key, self->tag);
        heap_unlock();
        heap_bin_settle(bin, run, true);
    } else {
        struct link_key key = heap_key_for(size_class);
        heap_run_transfer(run, &key, heap.nobody);
        heap_run_abandon(run, &key);
        heap_unlock();
    }
    return true;
}

static void enqueue(struct thread_heap *owner, size_t unit)
{
    if (atomic_fetch_add(&owner->queued_units, 1) >= BACKLOG_UNITS && !owner->is_behind)
        atomic_store(&owner->is_behind, true);
    uint32_t first = atomic_load(&owner->inbox);
    do
        run_at(unit)->inbox_next = first;
    while (!atomic_compare_exchange_weak(&owner->inbox, &first, (uint32_t)unit + 1));
    if (!atomic_load(&owner->attached))
        heap_remote_collect(owner);
}

/* Returns one more than the first unit, or 0. */
static uint32_t take_inbox(struct thread_heap *owner)
{
    atomic_store_explicit(&owner->queued_units, 0, memory_order_relaxed);
    atomic_store_explicit(&owner->emptied_units, 0, memory_order_relaxed);
    if (atomic_load(&owner->is_behind))
        atomic_store(&owner->is_behind, false);
    return atomic_exchange(&owner->inbox, 0);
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
    enqueue(owner, unit);
}

static bool has_pending(size_t unit)
{
    for (size_t offset = unit * UNIT; offset < (unit + 1) * UNIT; offset += WORD_BYTES)
        if (atomic_load(pending_word(offset)))
            return true;
    return false;
}

/* Takes a unit out of the queue, and gathers its frees. False if the run is not the thread's. */
static bool gather(struct thread_heap *self, size_t unit)
{
    if (self->tag)
        heap_os_lock(&self->gather_lock);
    atomic_fetch_and(tag_at(unit), ~TAG_QUEUED);
    /* After a needless notice the run may be parked, and pass to another thread at any moment. The
     * tag is read last, so that frees in its successor are not taken for this thread's. */
    bool has_frees = has_pending(unit);
    uint64_t tag = atomic_load(tag_at(unit));
    bool is_own = owner_in(tag) == self->tag;
    if (is_own && has_frees) {
        struct bin *bin = heap_bin_open(self, class_in(tag));
        struct run *run = run_holding(unit);
        bool was_full = run->room == 0;
        heap_run_gather(run, &bin->key, unit);
        heap_bin_settle(bin, run, was_full);
    }
    if (self->tag)
        heap_os_unlock(&self->gather_lock);
    return is_own;
}

void heap_remote_collect(struct thread_heap *thread)
{
    if (!atomic_load(&thread->inbox))
        return;
    struct thread_heap *self = heap_self;
    for (uint32_t next = take_inbox(thread); next;) {
        size_t unit = next - 1;
        next = run_at(unit)->inbox_next;
        if (!gather(self, unit))
            announce(unit);
    }
}

/* Releases the runs that others have emptied, in place of their owner, and with `purges` also the
 * emptied pages of the rest. The owner goes on undisturbed: it reaches a full run only by freeing a
 * block there or by gathering. */
static void reclaim(struct thread_heap *owner, bool purges)
{
    heap_lock();
    /* The owner takes the two locks in the other order. If it is gathering, it is not idle. */
    if (!heap_os_try_lock(&owner->gather_lock)) {
        heap_unlock();
        return;
    }
    uint32_t first = take_inbox(owner);
    for (uint32_t next = first; next; next = run_at(next - 1)->inbox_next) {
        if (owner_in(peek(tag_at(next - 1))) != owner->tag || !atomic_load(&owner->attached))
            continue;
        struct run *run = run_holding(next - 1);
        if (heap_run_is_all_pending(run))
            heap_run_reclaim(run);
        else if (purges)
            heap_run_purge_pending(run);
    }
    heap_os_unlock(&owner->gather_lock);
    heap_unlock();
    for (uint32_t next = first; next;) {
        size_t unit = next - 1;
        next = run_at(unit)->inbox_next;
        if (owner_in(peek(tag_at(unit))) == owner->tag) {
            enqueue(owner, unit);
        } else {
            atomic_fetch_and(tag_at(unit), ~TAG_QUEUED);
            announce(unit);
        }
    }
}

/* By the bitmaps alone, since the unit's run may be released at any moment. */
static bool is_emptied(size_t unit)
{
    for (size_t offset = (unit + 1) * UNIT; offset > unit * UNIT;) {
        offset -= WORD_BYTES;
        if (peek(live_word(offset)) & ~peek(pending_word(offset)))
            return false;
    }
    return true;
}

/* Waiting for an eighth of the inbox keeps the cost of walking it in proportion. */
static void count_emptied(struct thread_heap *owner, uint64_t tag)
{
    uint32_t units = (uint32_t)round_up(class_size(class_in(tag)), UNIT) / UNIT;
    uint32_t emptied = units + atomic_fetch_add(&owner->emptied_units, units);
    if (emptied >= larger(BACKLOG_UNITS, atomic_load(&owner->queued_units) / 8))
        reclaim(owner, false);
}

void heap_remote_free(void *block)
{
    size_t offset = offset_of(block), unit = offset / UNIT;
    uint64_t bit = granule_bit(offset);
    if (atomic_fetch_or(pending_word(offset), bit) & bit)
        heap_die_of_pointer(USE_FREE, block);
    uint64_t tag = atomic_load(tag_at(unit));
    if (is_inherited(tag)) {
        heap_inherit_freed(offset);
        return;
    }
    if (!(tag & TAG_QUEUED))
        announce(unit);
    struct thread_heap *owner = attached_owner(tag);
    if (owner && atomic_load(&owner->is_behind) && owner != heap_self &&
        peek(pending_word(offset)) == peek(live_word(offset)) && is_emptied(unit))
        count_emptied(owner, tag);
}

void heap_remote_trim(void)
{
    heap_lock();
    size_t count = heap.now->threads_made;
    heap_unlock();
    for (struct thread_heap *owner = heap.now->threads; count--; owner++)
        if (atomic_load(&owner->inbox))
            reclaim(owner, true);
}
