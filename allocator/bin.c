#include "allocator/bin.h"

#include "allocator/budget.h"
#include "allocator/lock.h"
#include "allocator/parking.h"
#include "allocator/run.h"

/* Only for a cache that is empty. */
static void resize_cache(struct bin *bin, unsigned size_class, size_t slots)
{
    bin->top = (uint16_t)(size_class * CACHE_ROW);
    bin->limit = (uint16_t)(bin->top + slots * sizeof(struct cached_slot));
}

struct bin *heap_bin_open(struct thread_heap *self, unsigned size_class)
{
    struct bin *bin = &self->bins[size_class];
    if (!bin->size) {
        bin->key = heap_key_for(size_class);
        bin->size = (uint32_t)class_size(size_class);
        resize_cache(bin, size_class, heap_budget_open(&self->account, size_class));
    }
    return bin;
}

static void release_run(struct bin *bin, struct run *run)
{
    list_erase(run, &bin->key, bin->size);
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
    if (!is_last || (run = heap_parking_put(heap_self, class_at(run->unit), run)))
        release_run(bin, run);
}

void heap_bin_trim(struct thread_heap *self, unsigned size_class)
{
    struct bin *bin = &self->bins[size_class];
    while (!cache_is_empty(bin)) {
        void *slot = cache_pop(self, bin).slot;
        if (!link_is_cached(&bin->key, slot))
            heap_die_of_link(&bin->key, slot);
        struct run *run = run_holding(offset_of(slot) / UNIT);
        run_put(run, &bin->key, slot);
        heap_bin_settle(bin, run, run->room == 1);
    }
    struct run *run = bin->runs;
    if (run && run->room == run->capacity) {
        ring_remove(&bin->runs, run);
        release_run(bin, run);
    }
}

void heap_bin_missed_cache(unsigned size_class)
{
    struct thread_heap *self = heap_self;
    heap_parking_return(self);
    if (!heap_budget_is_due(&self->account, size_class))
        return;
    size_t slots = heap_budget_grant(&self->account, size_class);
    if (!slots) {
        heap_parking_admit(self);
        return;
    }
    struct bin *bin = &self->bins[size_class];
    resize_cache(bin, size_class, slots);
    /* The run may now stay for good, so it gives up what earlier blocks left resident in it. */
    if (bin->runs && bin->runs->units == 1) {
        size_t carved = (size_t)bin->runs->carved * bin->size;
        heap_os_discard(unit_start(bin->runs->unit) + carved, UNIT - carved);
    }
}
