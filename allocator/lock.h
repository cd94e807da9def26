/* The heap's one lock. `struct generation` says what it guards. */
#pragma once

#include <stdbool.h>

void heap_lock(void);
void heap_unlock(void);

/* A thread that forks holds the lock across the fork, while other fork handlers may allocate. As
 * long as the lock is pinned, this thread's heap_lock and heap_unlock do nothing. */
void heap_lock_pin(bool wanted);
bool heap_lock_is_pinned(void);
