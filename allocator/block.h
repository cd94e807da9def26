/* Allocating and freeing. A call that fails returns NULL with errno set to ENOMEM, and no other
 * call changes errno. Misuse aborts. */
#pragma once

#include "allocator/bin.h"
#include "allocator/fault.h"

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
/* Aborts. It is not declared so, because a jump to it spares malloc a stack frame. */
void *heap_refuse_cached(const struct bin *bin, void *slot);

/* Keeps gcc from working the pointer out anew for each use. */
static inline void *opaque(void *pointer)
{
    __asm__("" : "+r"(pointer));
    return pointer;
}

static inline struct bin *bin_at(struct thread_heap *self, size_t offset)
{
    return (struct bin *)((char *)self->bins + offset);
}

/* For a cache that is not empty. */
static ALWAYS_INLINE void *alloc_cached(struct bin *bin)
{
    struct cached_slot top = *--bin->top;
    uint64_t live = peek(top.live_word);
    if (unlikely(!link_is_cached(&bin->key, top.slot) ||
                 test_and_put(&live, (uintptr_t)top.slot / GRANULE, true)))
        return heap_refuse_cached(bin, top.slot);
    poke(top.live_word, live);
    link_clear(top.slot);
    return top.slot;
}

/* `offset` is that of the size's bin. */
static ALWAYS_INLINE void *heap_alloc_in_bin(struct thread_heap *self, size_t offset, size_t size,
                                             void *(*otherwise)(size_t size))
{
    struct bin *bin = opaque(bin_at(self, offset));
    if (unlikely(cache_is_empty(bin)))
        return likely(bin->runs) ? heap_bin_take(bin) : otherwise(size);
    return alloc_cached(bin);
}

/* The offset of the bin for a size of at most TABLED_MAX. */
static inline size_t tabled_bin(const struct thread_heap *self, size_t size)
{
    return self->bin_offsets[(size + GRANULE - 1) / GRANULE];
}

/* `otherwise` gets the requests that the thread cannot meet from what it has at hand. */
static ALWAYS_INLINE void *heap_alloc_or(size_t size, void *(*otherwise)(size_t size))
{
    struct thread_heap *self = heap_self;
    size_t offset;
    if (likely(size <= TABLED_MAX))
        offset = tabled_bin(self, size);
    else if (size <= SMALL_MAX)
        offset = class_of(size) * sizeof(struct bin);
    else
        return otherwise(size);
    return heap_alloc_in_bin(self, offset, size, otherwise);
}

struct own_block {
    struct bin *bin;
    _Atomic uint64_t *live_word;
    uint64_t rest; /* that word, less the block */
};

/* Whether the pointer is an allocated block in one of this thread's runs, with no free pending. */
static ALWAYS_INLINE bool find_own_block(const void *block, struct own_block *found)
{
    size_t granule = granule_of(block);
    if (unlikely(granule >= atomic_load_explicit(&heap.granules, memory_order_acquire)))
        return false;
    assume(block);
    struct thread_heap *self = heap_self;
    /* What follows is one chain of loads, whose length decides how fast free is. So it starts from
     * the address itself, and does not wait for the granule. */
    uintptr_t address = (uintptr_t)block;
    struct chunk *chunk = opaque((void *)(heap.chunks_origin + address / CHUNK * sizeof *chunk));
    uint64_t offset = peek(&chunk->tags[address / UNIT % CHUNK_UNITS]) ^ self->tag;
    found->live_word = &chunk->live[address / WORD_BYTES % CHUNK_WORDS];
    found->rest = peek(found->live_word);
    if (unlikely(offset >= sizeof self->bins || !test_and_put(&found->rest, granule, false)))
        return false;
    found->bin = bin_at(self, offset);
    return true;
}

static ALWAYS_INLINE void free_own_block(void *block, struct own_block own)
{
    if (unlikely(cache_is_full(own.bin)))
        heap_bin_overflow(block, own.bin, own.live_word, own.rest);
    else
        cache_free(own.bin, (struct cached_slot){block, own.live_word}, own.rest);
}

/* `otherwise` gets all but the allocated blocks of the thread's own runs. */
static ALWAYS_INLINE void heap_free_or(void *block, void (*otherwise)(void *block))
{
    struct own_block own;
    if (likely(find_own_block(block, &own)))
        free_own_block(block, own);
    else
        otherwise(block);
}

static inline void *heap_alloc(size_t size)
{
    return heap_alloc_or(size, heap_alloc_slowly);
}

static inline void heap_free(void *block)
{
    heap_free_or(block, heap_free_slowly);
}
