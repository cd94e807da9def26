#include "allocator/lock.h"

#include "allocator/layout.h"

static THREAD_LOCAL bool is_pinned;

void heap_lock(void)
{
    if (!is_pinned)
        heap_os_lock(&heap.now->lock);
}

void heap_unlock(void)
{
    if (!is_pinned)
        heap_os_unlock(&heap.now->lock);
}

void heap_lock_pin(bool wanted)
{
    is_pinned = wanted;
}

bool heap_lock_is_pinned(void)
{
    return is_pinned;
}
