/* Allocating and freeing. A call that fails returns NULL with errno set to ENOMEM, and no other
 * call changes errno. Misuse aborts. */
#pragma once

#include "allocator/bin.h"
#include "allocator/run.h"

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
/* Aborts. It is not declared so, because a jump to it spares malloc a stack frame. */
void *heap_refuse_cached(const struct bin *bin, void *slot);
/* `rest` is the block's word of the live bitmap, less the block. */
void heap_put_in_run(void *block, struct bin *bin, _Atomic uint64_t *word, uint64_t rest);

/* Keeps gcc from working the pointer out anew for each use. */
static inline void *opaque(void *pointer)
{
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* `offset` is that of the size's bin. */
static ALWAYS_INLINE void *heap_alloc_in_bin(struct thread_heap *self, size_t offset, size_t size,
                                             void *(*otherwise)(size_t size))
{
    struct bin *bin = opaque((char *)self->bins + offset);
    if (unlikely(cache_is_empty(bin)))
        return likely(bin->runs) ? heap_take_from_run(bin) : otherwise(size);
    struct cached_slot top = cache_pop(self, bin);
    uint64_t live = peek(top.live_word);
    if (unlikely(!link_is_cached(&bin->key, top.slot) ||
                 test_and_put(&live, (uintptr_t)top.slot / GRANULE, true)))
        return heap_refuse_cached(bin, top.slot);
    poke(top.live_word, live);
    link_clear(top.slot);
    return top.slot;
}

/* `otherwise` gets the requests that the thread cannot meet from what it has at hand. */
static ALWAYS_INLINE void *heap_alloc_or(size_t size, void *(*otherwise)(size_t size))
{
    struct thread_heap *self = heap_self;
    size_t offset;
    if (likely(size <= TABLED_MAX))
        offset = self->bin_offsets[(size + GRANULE - 1) / GRANULE];
    else if (size <= SMALL_MAX)
        offset = class_of(size) * sizeof(struct bin);
    else
        return otherwise(size);
    return heap_alloc_in_bin(self, offset, size, otherwise);
}

/* `otherwise` gets all but the allocated blocks of the thread's own runs. */
static ALWAYS_INLINE void heap_free_or(void *block, void (*otherwise)(void *block))
{
    size_t granule = granule_of(block);
    if (unlikely(granule >= atomic_load_explicit(&heap.granules, memory_order_acquire))) {
        otherwise(block);
        return;
    }
    assume(block);
    struct thread_heap *self = heap_self;
    struct chunk *chunk = opaque(&heap.chunks[granule / (CHUNK / GRANULE)]);
    uint64_t size_class = peek(&chunk->tags[granule / (UNIT / GRANULE) % CHUNK_UNITS]) ^ self->tag;
    _Atomic uint64_t *word = &chunk->live[granule / 64 % CHUNK_WORDS];
    uint64_t rest = peek(word);
    if (unlikely(size_class >= CLASS_COUNT || !test_and_put(&rest, granule, false))) {
        otherwise(block);
        return;
    }
    struct bin *bin = opaque(&self->bins[size_class]);
    if (unlikely(bin->top == bin->limit)) {
        heap_put_in_run(block, bin, word, rest);
        return;
    }
    cache_push(self, bin, (struct cached_slot){block, word});
    link_cached(&bin->key, block);
    poke(word, rest);
}

static inline void *heap_alloc(size_t size)
{
    return heap_alloc_or(size, heap_alloc_slowly);
}

static inline void heap_free(void *block)
{
    heap_free_or(block, heap_free_slowly);
}
