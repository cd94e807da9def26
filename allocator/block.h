/* Allocating and freeing. A call that fails returns NULL with errno set to ENOMEM, and no other
 * call changes errno. Misuse aborts. */
#pragma once

#include "allocator/run.h"
#include "allocator/thread.h"

/* `alignment` is a power of two. */
void *heap_alloc_aligned(size_t alignment, size_t size);
void *heap_alloc_zeroed(size_t size);
/* For a block that is not null. If it fails, the block is as it was. */
void *heap_resize(void *block, size_t size);
size_t heap_block_size(const void *block);
void heap_check_allocated(const void *block, enum heap_use use);
/* Aborts unless such a request could have given the block. */
void heap_check_size(const void *block, size_t alignment, size_t size);
/* Returns what memory it can to the system. False if there was none. */
bool heap_trim(void);

void *heap_alloc_slowly(size_t size);
void heap_free_slowly(void *block);
void *heap_take_from_run(struct bin *bin);
void heap_put_in_run(void *block, struct bin *bin);

/* `otherwise` gets the requests that the thread cannot meet from what it has at hand. */
static ALWAYS_INLINE void *heap_alloc_or(size_t size, void *(*otherwise)(size_t size))
{
    if (unlikely(size - 1 >= SMALL_MAX))
        return otherwise(size);
    struct thread_heap *self = heap_self;
    size_t size_class = class_of(size);
    struct bin *bin = &self->bins[size_class];
    if (!bin->cached)
        return likely(bin->runs) ? heap_take_from_run(bin) : otherwise(size);
    void *slot = self->cache[size_class][--bin->cached];
    link_check_cached(&bin->key, slot);
    link_clear(slot_hand_out(slot));
    return slot;
}

/* `otherwise` gets all but the allocated blocks of the thread's own runs. */
static ALWAYS_INLINE void heap_free_or(void *block, void (*otherwise)(void *block))
{
    size_t end = atomic_load_explicit(&heap.end, memory_order_acquire);
    if (unlikely(offset_of(block) >= end || (uintptr_t)block % GRANULE)) {
        otherwise(block);
        return;
    }
    struct thread_heap *self = heap_self;
    size_t offset = offset_of(block);
    uint64_t size_class = peek(tag_at(offset / UNIT)) ^ self->tag;
    _Atomic uint64_t *word = live_word(offset);
    uint64_t live = peek(word);
    if (unlikely(size_class >= CLASS_COUNT || !(live >> offset / GRANULE % 64 & 1))) {
        otherwise(block);
        return;
    }
    struct bin *bin = &self->bins[size_class];
    if (bin->cached == bin->cache_limit) {
        heap_put_in_run(block, bin);
        return;
    }
    self->cache[size_class][bin->cached++] = block;
    link_cached(&bin->key, block);
    poke(word, live ^ granule_bit(offset));
}

static inline void *heap_alloc(size_t size)
{
    return heap_alloc_or(size, heap_alloc_slowly);
}

static inline void heap_free(void *block)
{
    heap_free_or(block, heap_free_slowly);
}
