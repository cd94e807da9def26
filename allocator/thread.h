/* Thread heaps: how a thread gets one, where its bins get their runs, and what becomes of those
 * when the thread ends. */
#pragma once

#include "allocator/layout.h"

/* Maps the start of the area that holds the generation and its thread heaps. */
void heap_thread_setup(void);
/* Whether a child gets a copy of that area, in place of zeros. Needs the lock. */
void heap_thread_keep_on_fork(bool wanted);
/* Forgets this thread's heap without touching it. */
void heap_thread_disown(void);
/* A slot for a thread whose bin has none at hand, or NULL. */
void *heap_thread_refill(unsigned size_class);
/* Gives back this thread's cached slots and empty runs. */
void heap_thread_trim(void);
