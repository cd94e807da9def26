#include "allocator/hooks.h"

#include "allocator/block.h"

void *heap_hook_alloc(void *context, size_t size)
{
    (void)context;
    /* Nearly all objects are this small, so a branch costs less than malloc's table of classes. The
     * bin for a size of 0 is always empty. */
    if (unlikely(size > LINEAR_MAX))
        return heap_alloc(size);
    return heap_alloc_in_bin(heap_self, (size + GRANULE - 1) / GRANULE * sizeof(struct bin), size,
                             heap_alloc_slowly);
}

void *heap_hook_alloc_zeroed(void *context, size_t count, size_t size)
{
    (void)context;
    size_t total;
    return heap_alloc_zeroed(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

void *heap_hook_resize(void *context, void *block, size_t size)
{
    (void)context;
    return block ? heap_resize(block, size) : heap_alloc(size);
}

void heap_hook_free(void *context, void *block)
{
    (void)context;
    heap_free(block);
}
