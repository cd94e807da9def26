#include "allocator/parking.h"

#include "allocator/lock.h"
#include "allocator/run.h"

static struct run *unpark(struct thread_heap *thread, unsigned size_class)
{
    struct run *_Atomic *place = &thread->parked[size_class];
    return atomic_load(place) ? atomic_exchange(place, NULL) : NULL;
}

struct run *heap_parking_take(struct thread_heap *self, unsigned size_class)
{
    return atomic_load(&self->parking.is_admitted) ? unpark(self, size_class) : NULL;
}

struct run *heap_parking_put(struct thread_heap *self, unsigned size_class, struct run *run)
{
    if (!atomic_load(&self->parking.is_admitted) || atomic_load(&self->parked[size_class]))
        return run;
    atomic_store(&self->parked[size_class], run);
    /* The thread may have been dismissed since it looked. */
    return atomic_load(&self->parking.is_admitted) ? NULL : unpark(self, size_class);
}

void heap_parking_dismiss(struct thread_heap *thread)
{
    if (!atomic_load(&thread->parking.is_admitted))
        return;
    atomic_store(&thread->parking.is_admitted, false);
    heap.now->threads_parking--;
    for (unsigned size_class = 1; size_class < CLASS_COUNT; size_class++) {
        struct run *run = unpark(thread, size_class);
        if (run)
            heap_run_abandon(run, &thread->bins[size_class].key);
    }
}

static struct thread_heap *longest_admitted(struct generation *now)
{
    struct thread_heap *oldest = NULL;
    for (struct thread_heap *at = now->threads; at < now->threads + now->threads_made; at++)
        if (atomic_load(&at->parking.is_admitted) &&
            (!oldest || at->parking.admission < oldest->parking.admission))
            oldest = at;
    return oldest;
}

void heap_parking_admit(struct thread_heap *self)
{
    if (atomic_load(&self->parking.is_admitted))
        return;
    struct generation *now = heap.now;
    heap_lock();
    struct thread_heap *displaced =
        now->threads_parking > heap.processors ? longest_admitted(now) : NULL;
    if (displaced)
        heap_parking_dismiss(displaced);
    now->threads_parking++;
    self->parking.admission = ++now->admissions;
    atomic_store(&self->parking.is_admitted, true);
    heap_unlock();
}

void heap_parking_return(struct thread_heap *self)
{
    enum { MISSES_TO_RETURN = 16 };
    if (self->parking.admission && ++self->parking.misses % MISSES_TO_RETURN == 0)
        heap_parking_admit(self);
}
