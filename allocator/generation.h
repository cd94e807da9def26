/* The heap's start, and its new start in each child and after freezing. */
#pragma once

#include "allocator/layout.h"

/* Sets the heap up on first use, and re-keys a child whose fork ran no handlers. */
void heap_generation_start(void);

/* Every slow path begins with this. */
static inline void heap_enter(void)
{
    struct generation *now = atomic_load_explicit(&heap.now, memory_order_acquire);
    if (unlikely(!now || !atomic_load_explicit(&now->ready, memory_order_acquire)))
        heap_generation_start();
}

/* Makes all that exists inherited, under a new key, in a process with one thread. */
void heap_generation_renew(void);
