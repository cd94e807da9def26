#include "allocator/thread.h"

#include <pthread.h>

#include "allocator/budget.h"
#include "allocator/generation.h"
#include "allocator/inherit.h"
#include "allocator/parking.h"
#include "allocator/remote.h"
#include "allocator/run.h"

static struct thread_heap no_heap;
THREAD_LOCAL struct thread_heap *heap_self = &no_heap;
static THREAD_LOCAL bool is_ending;
static pthread_key_t exit_hook;

void heap_thread_disown(void)
{
    heap_self = &no_heap;
}

/* Only for a cache that is empty. */
static void resize_cache(struct bin *bin, unsigned size_class, size_t slots)
{
    bin->top = (uint16_t)(size_class * CACHE_ROW);
    bin->limit = (uint16_t)(bin->top + slots * sizeof(struct cached_slot));
}

struct bin *heap_thread_bin(struct thread_heap *self, unsigned size_class)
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

void heap_thread_settle(struct bin *bin, struct run *run, bool was_full)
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

/* Gives back the class's cached slots and its empty run. */
static void trim_bin(struct thread_heap *self, unsigned size_class)
{
    struct bin *bin = &self->bins[size_class];
    while (!cache_is_empty(bin)) {
        void *slot = cache_pop(self, bin).slot;
        if (!link_is_cached(&bin->key, slot))
            heap_die_of_link(&bin->key, slot);
        struct run *run = run_holding(offset_of(slot) / UNIT);
        run_put(run, &bin->key, slot);
        heap_thread_settle(bin, run, run->room == 1);
    }
    struct run *run = bin->runs;
    if (run && run->room == run->capacity) {
        ring_remove(&bin->runs, run);
        release_run(bin, run);
    }
}

void heap_thread_missed_cache(unsigned size_class)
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

void heap_thread_trim(void)
{
    struct thread_heap *self = heap_self;
    if (!self->tag)
        return;
    heap_remote_collect(self);
    for (unsigned size_class = 1; size_class < CLASS_COUNT; size_class++)
        trim_bin(self, size_class);
    heap_lock();
    heap_parking_dismiss(self);
    heap_unlock();
}

/* Full runs are on no ring and keep the thread's tag. They pass to whoever frees into them first,
 * or to the next thread that gets this heap. */
static void detach(void)
{
    struct thread_heap *self = heap_self;
    if (!self->tag)
        return;
    heap_thread_trim();
    heap_thread_disown();
    heap_lock();
    for (struct bin *bin = self->bins; bin < self->bins + CLASS_COUNT; bin++) {
        while (bin->runs) {
            struct run *run = bin->runs;
            ring_remove(&bin->runs, run);
            heap_run_transfer(run, &bin->key, heap.nobody);
            heap_run_abandon(run, &bin->key);
        }
        *bin = (struct bin){0};
    }
    heap_budget_close(&self->account);
    atomic_store(&self->attached, false);
    self->next_idle = heap.now->idle;
    heap.now->idle = self;
    heap.now->threads_attached--;
    heap_unlock();
    heap_remote_collect(self);
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    is_ending = true;
    detach();
}

void heap_thread_setup(void)
{
    if (pthread_key_create(&exit_hook, on_thread_exit) != 0)
        heap_die("no thread-specific key is left", NULL);
}

static struct thread_heap *make_thread_heap(struct generation *now)
{
    if (!heap_generation_reserve(now->threads_made + 1))
        return NULL;
    struct thread_heap *self = &now->threads[now->threads_made++];
    for (size_t granules = 0; granules <= TABLED_MAX / GRANULE; granules++)
        self->bin_offsets[granules] = class_of(larger(1, granules * GRANULE)) * sizeof(struct bin);
    self->tag = heap.nobody | (uint64_t)now->threads_made << TAG_THREAD_SHIFT;
    return self;
}

static bool attach(void)
{
    struct generation *now = heap.now;
    heap_lock();
    struct thread_heap *self = now->idle ? now->idle : make_thread_heap(now);
    if (self) {
        now->idle = self->next_idle;
        self->next_idle = NULL;
        now->threads_attached++;
        atomic_store(&self->attached, true);
        heap_self = self;
    }
    heap_unlock();
    return self != NULL;
}

static struct run *find_run(struct thread_heap *self, unsigned size_class)
{
    struct run **orphans = &heap.now->orphans[size_class];
    heap_inherit_reuse(size_class);
    struct run *run = *orphans ? NULL : heap_run_create(size_class, self->tag);
    if (run)
        return run;
    if (!*orphans)
        heap_inherit_scavenge();
    if (!(run = *orphans))
        return heap_run_create(size_class, self->tag);
    ring_remove(orphans, run);
    heap_run_transfer(run, &self->bins[size_class].key, self->tag);
    return run;
}

static void *take_slot(struct thread_heap *self, unsigned size_class)
{
    struct bin *bin = heap_thread_bin(self, size_class);
    heap_remote_collect(self);
    if (!bin->runs) {
        struct run *run = heap_parking_take(self, size_class);
        if (!run) {
            heap_lock();
            run = find_run(self, size_class);
            heap_unlock();
        }
        if (!run)
            return NULL;
        ring_add(&bin->runs, run);
    }
    return run_take(bin);
}

void *heap_thread_refill(unsigned size_class)
{
    if (likely(heap_self->tag))
        return take_slot(heap_self, size_class);
    if (!attach())
        return NULL;
    void *slot = take_slot(heap_self, size_class);
    /* Once the exit hook has run, nothing would call it again. Setting it may allocate. */
    static THREAD_LOCAL bool is_hooked;
    if (is_ending)
        detach();
    else if (!is_hooked)
        is_hooked = pthread_setspecific(exit_hook, &no_heap) == 0;
    return slot;
}
