/* When inherited runs are converted to this process's key. Until then nothing reads or writes their
 * free slots. Converting a run copies its pages if they are shared, which costs more than a fresh
 * run does. So the holes that the parent left are never a reason for it. A run becomes reusable
 * only by this process's own frees, and is converted only when its class needs room. */
#pragma once

#include "allocator/layout.h"

/* Makes an orphan of one of the class's reusable runs, unless it has an orphan. Needs the lock. */
void heap_inherit_reuse(unsigned size_class);
/* Memory has run out: converts each inherited run that has a free slot. Needs the lock. */
void heap_inherit_scavenge(void);
/* An inherited block has been freed: its run may now be reusable, or empty and so released. */
void heap_inherit_freed(size_t offset);
/* Converts every inherited run that holds a link. With `alone`, no other thread or signal handler
 * can run, which allows a faster way. Needs the lock. */
void heap_inherit_all(bool alone);

/* The run that starts at `unit`, if one does. */
static inline struct run *run_starting_at(size_t unit)
{
    return is_small(class_at(unit)) && run_at(unit)->unit == unit ? run_at(unit) : NULL;
}
