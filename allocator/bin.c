#include "allocator/bin.h"

#include "allocator/budget.h"
#include "allocator/lock.h"
#include "allocator/parking.h"
#include "allocator/run.h"

/* Larger slots move one at a time. A run has few of them, and the link of one that was carved ahead
 * would touch a page that may stay unused. */
#define BULK_SIZE_MAX ((size_t)1 << 10)

static bool has_cache(const struct bin *bin)
{
    return bin->limit != bin->bottom;
}

/* Only for a cache that is empty. */
static void place_cache(struct bin *bin, struct cached_slot *row, size_t slots)
{
    bin->top = row;
    bin->bottom = (uint32_t)(uintptr_t)row;
    bin->limit = (uint32_t)(uintptr_t)(row + slots);
}

struct bin *heap_bin_open(struct thread_heap *self, unsigned size_class)
{
    struct bin *bin = &self->bins[size_class];
    if (!bin->top) {
        bin->key = heap_key_for(size_class);
        place_cache(bin, self->rows[size_class], heap_budget_open(&self->account, size_class));
    }
    return bin;
}

static void release_run(struct bin *bin, struct run *run)
{
    list_erase(run, &bin->key);
    heap_lock();
    heap_run_release(run);
    heap_unlock();
}

void heap_bin_settle(struct bin *bin, struct run *run, bool was_full)
{
    if (was_full && run->room)
        ring_add(&bin->runs, run);
    /* The last run stays or is parked, or a block that comes and goes would take the lock. */
    bool is_last = run->next == run;
    if (run->room < run->capacity || (is_last && has_cache(bin)))
        return;
    ring_remove(&bin->runs, run);
    if (!is_last || (run = heap_parking_put(heap_self, heap_bin_class(heap_self, bin), run)))
        release_run(bin, run);
}

static size_t cached_slots(const struct bin *bin)
{
    return ((uint32_t)(uintptr_t)bin->top - bin->bottom) / sizeof *bin->top;
}

static size_t cache_room(const struct bin *bin)
{
    return (bin->limit - (uint32_t)(uintptr_t)bin->top) / sizeof *bin->top;
}

/* An empty run stays only if it is alone in the ring, so it is always the first. */
static void release_empty_run(struct bin *bin)
{
    struct run *run = bin->runs;
    if (run && run->room == run->capacity) {
        ring_remove(&bin->runs, run);
        release_run(bin, run);
    }
}

/* Moves the slots that were cached last to their runs. */
static void spill(struct bin *bin, size_t count)
{
    for (const struct cached_slot *bottom = bin->top - count; bin->top > bottom;) {
        struct run *run = run_holding(offset_of(bin->top[-1].slot) / UNIT);
        bool was_full = run->room == 0;
        bin->top = heap_run_put_cached(run, bin->top, bottom);
        if (was_full || run->room == run->capacity)
            heap_bin_settle(bin, run, was_full);
    }
    /* A thread that frees in bulk has no need of an empty run beside others that have room. */
    if (count > 1 && bin->runs && bin->runs->next != bin->runs)
        release_empty_run(bin);
}

static void flush_cache(struct bin *bin)
{
    if (!cache_is_empty(bin))
        spill(bin, cached_slots(bin));
}

void heap_bin_vacate_deep_row(struct thread_heap *self)
{
    struct bin *bin = self->deep_bin;
    if (!bin)
        return;
    flush_cache(bin);
    unsigned size_class = heap_bin_class(self, bin);
    place_cache(bin, self->rows[size_class], heap_budget_end_deep(&self->account, size_class));
    self->deep_bin = NULL;
}

static void deepen_cache(struct thread_heap *self, unsigned size_class)
{
    heap_bin_vacate_deep_row(self);
    size_t slots = heap_budget_grant_deep(&self->account, size_class);
    if (!slots)
        return;
    self->deep_bin = &self->bins[size_class];
    flush_cache(self->deep_bin);
    place_cache(self->deep_bin, self->deep_row, slots);
}

static void earn_cache(struct thread_heap *self, unsigned size_class)
{
    heap_parking_return(self);
    if (!heap_budget_is_due(&self->account, size_class))
        return;
    size_t slots = heap_budget_grant(&self->account, size_class);
    if (!slots) {
        heap_parking_admit(self);
        return;
    }
    struct bin *bin = &self->bins[size_class];
    place_cache(bin, self->rows[size_class], slots);
    /* The run may now stay for good, so it gives up what earlier blocks left resident in it. */
    if (bin->runs && bin->runs->units == 1) {
        size_t carved = bin->runs->carved * slot_size(bin->runs);
        heap_os_discard(unit_start(bin->runs->unit) + carved, UNIT - carved);
    }
}

static ALWAYS_INLINE void *take_one(struct bin *bin, struct run *run)
{
    void *slot = run_take(run, &bin->key);
    if (unlikely(run->room == 0))
        ring_remove(&bin->runs, run);
    return slot;
}

/* Carves further slots into the cache, as many as a quarter of those that were just taken. */
__attribute__((noinline)) static void *take_fresh(struct bin *bin, struct run *run)
{
    void *slot = run_take(run, &bin->key);
    size_t wanted = slot_size(run) <= BULK_SIZE_MAX ? smaller(bin->fresh / 4, CACHE_SLOTS) : 0;
    size_t ahead = smaller(wanted, smaller(run->capacity - run->carved, cache_room(bin)));
    if (ahead) {
        heap_run_carve(run, &bin->key, bin->top, ahead);
        bin->top += ahead;
    }
    bin->fresh += 1 + ahead;
    if (run->room == 0)
        ring_remove(&bin->runs, run);
    return slot;
}

__attribute__((noinline)) static void *take_after_spills(struct bin *bin)
{
    struct thread_heap *self = heap_self;
    unsigned size_class = heap_bin_class(self, bin);
    if (heap_budget_is_deep_due(&self->account, size_class, bin->spilled))
        deepen_cache(self, size_class);
    bin->spilled = 0;
    return take_one(bin, bin->runs);
}

void *heap_bin_take(struct bin *bin)
{
    struct run *run = bin->runs;
    if (unlikely(bin->spilled))
        return take_after_spills(bin);
    return run->head ? take_one(bin, run) : take_fresh(bin, run);
}

static void free_to_run(void *block, struct bin *bin, _Atomic uint64_t *word, uint64_t rest)
{
    struct run *run = run_holding(offset_of(block) / UNIT);
    run_put(run, &bin->key, block);
    poke(word, rest);
    heap_bin_settle(bin, run, run->room == 1);
}

/* A cache that only drifts loses one slot at a time, and one that keeps filling loses all. The deep
 * row is given up: more is being freed than will soon be wanted. */
static void make_room(struct thread_heap *self, struct bin *bin)
{
    size_t count = cached_slots(bin);
    if (bin == self->deep_bin) {
        heap_bin_vacate_deep_row(self);
    } else {
        count = smaller(count, 1 + bin->spilled / 4);
        spill(bin, count);
    }
    bin->spilled += count;
    bin->fresh = 0;
}

void heap_bin_overflow(void *block, struct bin *bin, _Atomic uint64_t *word, uint64_t rest)
{
    struct thread_heap *self = heap_self;
    unsigned size_class = heap_bin_class(self, bin);
    if (!has_cache(bin)) {
        heap_bin_open(self, size_class);
        earn_cache(self, size_class);
        free_to_run(block, bin, word, rest);
    } else if (size_class > class_of(BULK_SIZE_MAX) && bin != self->deep_bin) {
        bin->spilled++;
        free_to_run(block, bin, word, rest);
    } else {
        make_room(self, bin);
        cache_free(bin, (struct cached_slot){block, word}, rest);
    }
}

void heap_bin_trim(struct thread_heap *self, unsigned size_class)
{
    struct bin *bin = &self->bins[size_class];
    if (bin == self->deep_bin)
        heap_bin_vacate_deep_row(self);
    flush_cache(bin);
    release_empty_run(bin);
}
