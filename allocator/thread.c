#include "allocator/thread.h"

#include <pthread.h>
#include <sys/mman.h>

#include "allocator/bin.h"
#include "allocator/budget.h"
#include "allocator/inherit.h"
#include "allocator/lock.h"
#include "allocator/parking.h"
#include "allocator/remote.h"
#include "allocator/run.h"

#define AREA_STEP ((size_t)64 << 10)
enum { UNITS_TO_COLLECT = 8 };

static THREAD_LOCAL bool is_ending;
static pthread_key_t exit_hook;
static bool is_kept_on_fork;

void heap_thread_disown(void)
{
    heap_self = &heap_of_nobody;
}

void heap_thread_trim(void)
{
    struct thread_heap *self = heap_self;
    if (!self->tag)
        return;
    heap_remote_collect(self);
    for (unsigned size_class = 1; size_class < CLASS_COUNT; size_class++)
        heap_bin_trim(self, size_class);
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

static void advise_area(void)
{
    struct area *area = &heap.thread_area;
    if (!heap_os_advise(area->start, area->mapped,
                        is_kept_on_fork ? MADV_KEEPONFORK : MADV_WIPEONFORK))
        heap_die("the kernel refuses MADV_WIPEONFORK, which came with Linux 4.14", NULL);
}

void heap_thread_keep_on_fork(bool wanted)
{
    is_kept_on_fork = wanted;
    advise_area();
}

/* Maps room for the generation and so many thread heaps. */
static bool reserve(size_t threads)
{
    size_t size = sizeof(struct generation) + threads * sizeof(struct thread_heap);
    if (size <= heap.thread_area.mapped)
        return true;
    if (!heap_area_grow(&heap.thread_area, size, AREA_STEP))
        return false;
    advise_area();
    return true;
}

void heap_thread_setup(void)
{
    if (!reserve(1))
        heap_die("cannot map the heap's first pages at", heap.thread_area.start);
    if (pthread_key_create(&exit_hook, on_thread_exit) != 0)
        heap_die("no thread-specific key is left", NULL);
}

static struct thread_heap *make_thread_heap(struct generation *now)
{
    if (!reserve(now->threads_made + 1))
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

static void add_run(struct thread_heap *self, unsigned size_class)
{
    struct run *run = heap_parking_take(self, size_class);
    if (!run) {
        if (self->deep_bin != &self->bins[size_class])
            heap_bin_vacate_deep_row(self);
        heap_lock();
        run = find_run(self, size_class);
        heap_unlock();
    }
    if (run)
        ring_add(&self->bins[size_class].runs, run);
}

/* A thread that collected at every chance would allocate in the very runs that another thread is
 * still freeing into, and the two would fight over their cache lines. */
static bool collects_first(const struct thread_heap *self, unsigned size_class)
{
    return class_size(size_class) > UNIT / 4 ||
           atomic_load(&self->queued_units) >= UNITS_TO_COLLECT;
}

static void *take_slot(struct thread_heap *self, unsigned size_class)
{
    struct bin *bin = heap_bin_open(self, size_class);
    if (!bin->runs && !collects_first(self, size_class))
        add_run(self, size_class);
    if (!bin->runs)
        heap_remote_collect(self);
    if (!bin->runs)
        add_run(self, size_class);
    return bin->runs ? heap_bin_take(bin) : NULL;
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
        is_hooked = pthread_setspecific(exit_hook, &heap_of_nobody) == 0;
    return slot;
}
