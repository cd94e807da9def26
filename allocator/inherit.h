/* When inherited runs are converted to this process's key. Until then nothing reads or writes their
 * free slots. Converting one copies its pages if they are shared, so fresh runs come first. */
#pragma once

#include "allocator/layout.h"

/* The heap is about to grow by `size`: converts the inherited runs, among the next few, that are
 * worth it. Needs the lock. */
void heap_inherit_sweep(size_t size);
/* Memory has run out: converts each inherited run that has a free slot. Needs the lock. */
void heap_inherit_scavenge(void);
/* An inherited block has been freed: releases its run if that was the last. */
void heap_inherit_freed(size_t offset);
/* Converts every inherited run that holds a link. With `alone`, no other thread or signal handler
 * can run, which allows a faster way. Needs the lock. */
void heap_inherit_all(bool alone);

/* The run that starts at `unit`, if one does. */
static inline struct run *run_starting_at(size_t unit)
{
    return is_small(class_at(unit)) && run_at(unit)->unit == unit ? run_at(unit) : NULL;
}
