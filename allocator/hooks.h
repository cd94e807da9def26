/* The heap's functions in the form in which interpreters take an allocator, with a context that is
 * not used. They spare each call a pass through malloc's own entry, and make all of its checks.
 * Their blocks and malloc's are interchangeable. A size of 0 gives a block, from `resize` too. */
#pragma once

#include <stddef.h>

void *heap_hook_alloc(void *context, size_t size);
void *heap_hook_alloc_zeroed(void *context, size_t count, size_t size);
void *heap_hook_resize(void *context, void *block, size_t size);
void heap_hook_free(void *context, void *block);
