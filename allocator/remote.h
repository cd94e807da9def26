/* Frees into runs that the caller does not own: another thread's, nobody's, or inherited ones. Such
 * a free sets the block's pending bit and writes nothing into the block. */
#pragma once

#include "allocator/layout.h"

/* Frees a small block that the caller has found allocated. */
void heap_remote_free(void *block);
/* Empties the inbox of the caller's own heap, or of one that no thread has. */
void heap_remote_collect(struct thread_heap *thread);
/* Gives back what has been freed in the runs of other threads, however idle those are. */
void heap_remote_trim(void);
