/* Where a busy thread leaves the empty run of a class that has no cache, so that a block which
 * comes and goes takes no lock. Unlike a cache, a parked run can be taken away. Only one more
 * thread may park than there are processors, and each new one displaces another. */
#pragma once

#include "allocator/layout.h"

/* Lets the thread park until it is displaced. Takes the lock. */
void heap_parking_admit(struct thread_heap *self);
/* Counts a free that had no cache. A thread that was displaced is admitted again after a few. */
void heap_parking_return(struct thread_heap *self);
/* Parks an empty run that is on no ring, if the thread may. Returns a run to release, or NULL. */
struct run *heap_parking_put(struct thread_heap *self, unsigned size_class, struct run *run);
/* The class's parked run, or NULL. */
struct run *heap_parking_take(struct thread_heap *self, unsigned size_class);
/* Releases a thread's parked runs, and ends its right to park. Needs the lock. */
void heap_parking_dismiss(struct thread_heap *thread);
