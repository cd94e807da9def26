#include "allocator/block.h"

#include <errno.h>
#include <string.h>

#include "allocator/generation.h"
#include "allocator/lock.h"
#include "allocator/remote.h"
#include "allocator/run.h"
#include "allocator/span.h"
#include "allocator/thread.h"

/* A block of this size gives up its pages as it is copied, so that it is never resident twice. */
#define MOVED_IN_PIECES (16 * CHUNK)

static void *or_no_memory(void *block)
{
    if (!block)
        errno = ENOMEM;
    return block;
}

static size_t units_of(size_t size)
{
    return size ? (size - 1) / UNIT + 1 : 1;
}

/* The class that serves a request. */
static unsigned class_for(size_t alignment, size_t size)
{
    if (size > SMALL_MAX || alignment > UNIT)
        return CLASS_LARGE;
    return class_of(round_up(larger(size, 1), alignment));
}

static void *alloc_large(size_t alignment, size_t size, size_t spare_units, size_t *dirty)
{
    heap_enter();
    heap_remote_collect(heap_self);
    heap_bin_vacate_deep_row(heap_self);
    heap_lock();
    struct span_request request = {units_of(size), spare_units, alignment, SPAN_FOR_LARGER,
                                   .is_zeroed = dirty != NULL};
    struct run *span = heap_span_take(request, dirty);
    void *block = NULL;
    if (span) {
        span->block_units = (uint32_t)units_of(size);
        heap_unit_retag(span->unit, heap.nobody, CLASS_LARGE);
        block = slot_hand_out(span->unit * UNIT_GRANULES);
    }
    heap_unlock();
    return or_no_memory(block);
}

void *heap_refuse_cached(const struct bin *bin, void *slot)
{
    slot_hand_out(granule_of(slot));
    heap_die_of_link(&bin->key, slot);
}

void *heap_alloc_slowly(size_t size)
{
    if (size > SMALL_MAX)
        return alloc_large(UNIT, size, 0, NULL);
    heap_enter();
    return or_no_memory(heap_thread_refill(class_of(larger(size, 1))));
}

void *heap_alloc_aligned(size_t alignment, size_t size)
{
    unsigned size_class = class_for(alignment, size);
    return is_small(size_class) ? heap_alloc(class_size(size_class))
                                : alloc_large(alignment, size, 0, NULL);
}

void *heap_alloc_zeroed(size_t size)
{
    size_t dirty = size;
    void *block = size > SMALL_MAX ? alloc_large(UNIT, size, 0, &dirty) : heap_alloc(size);
    return block ? memset(block, 0, smaller(dirty, size)) : NULL;
}

/* Aborts unless the block is allocated. The pending bit is read first because it falls last. */
static inline unsigned class_of_block(const void *block, enum heap_use use)
{
    size_t offset = offset_of(block);
    uint64_t bit = granule_bit(offset);
    if (granule_of(block) >= atomic_load(&heap.granules) ||
        atomic_load(pending_word(offset)) & bit || !(peek(live_word(offset)) & bit))
        heap_die_of_pointer(use, block);
    return class_at(offset / UNIT);
}

static size_t size_of_block(const void *block, unsigned size_class)
{
    return is_small(size_class) ? class_size(size_class)
                                : run_at(offset_of(block) / UNIT)->block_units * UNIT;
}

size_t heap_block_size(const void *block)
{
    return size_of_block(block, class_of_block(block, USE_SIZE));
}

void heap_check_allocated(const void *block, enum heap_use use)
{
    class_of_block(block, use);
}

void heap_check_size(const void *block, size_t alignment, size_t size)
{
    unsigned size_class = class_of_block(block, USE_FREE);
    if (size_class != class_for(alignment, size) ||
        (size_class == CLASS_LARGE && size_of_block(block, size_class) / UNIT != units_of(size)))
        heap_die("wrong size in a sized free of", block);
}

static void free_large(void *block)
{
    size_t offset = offset_of(block), unit = offset / UNIT;
    heap_lock();
    /* Again under the lock, in case two threads free it at once. */
    if (class_of_block(block, USE_FREE) != CLASS_LARGE)
        heap_die_of_pointer(USE_FREE, block);
    poke(live_word(offset), 0);
    heap_unit_retag(unit, heap.nobody, CLASS_NONE);
    heap_span_release(unit, run_at(unit)->units);
    heap_unlock();
}

void heap_free_slowly(void *block)
{
    if (!block)
        return;
    heap_enter();
    if (class_of_block(block, USE_FREE) == CLASS_LARGE) {
        free_large(block);
        return;
    }
    struct thread_heap *self = heap_self;
    bool is_own = owner_in(peek(tag_at(offset_of(block) / UNIT))) == self->tag;
    heap_remote_free(block);
    if (is_own)
        heap_remote_collect(self);
}

static bool resize_in_place(void *block, size_t size)
{
    struct run *span = run_at(offset_of(block) / UNIT);
    size_t units = units_of(size);
    if (units == span->block_units)
        return true;
    heap_enter();
    heap_lock();
    bool done =
        (units > span->block_units && units <= span->units) || heap_span_resize(span, units);
    if (done)
        span->block_units = (uint32_t)units;
    heap_unlock();
    return done;
}

/* A large block that grows in small steps gets room for more, or it would be copied at each. */
static void *alloc_successor(size_t old_size, size_t size)
{
    size_t roomy = old_size + old_size / 2;
    if (size <= SMALL_MAX || size >= roomy)
        return heap_alloc(size);
    int saved = errno;
    void *block = alloc_large(UNIT, size, units_of(roomy) - units_of(size), NULL);
    errno = saved;
    return block ? block : heap_alloc(size);
}

static void move_bytes(char *to, char *from, size_t size)
{
    if (size < MOVED_IN_PIECES) {
        memcpy(to, from, size);
        return;
    }
    for (size_t done = 0, step; done < size; done += step) {
        step = smaller(CHUNK - offset_of(from + done) % CHUNK, size - done);
        memcpy(to + done, from + done, step);
        heap_os_discard(from + done, step);
    }
}

__attribute__((noinline)) static void *resize_slowly(void *block, size_t size)
{
    unsigned size_class = class_of_block(block, USE_REALLOC);
    if (size_class == class_for(GRANULE, size) &&
        (size_class != CLASS_LARGE || resize_in_place(block, size)))
        return block;
    size_t old_size = size_of_block(block, size_class);
    void *moved = alloc_successor(old_size, size);
    if (moved) {
        move_bytes(moved, block, smaller(size, old_size));
        heap_free(block);
    }
    return moved;
}

/* For two slots. Most are so short that a call to memcpy would cost more than the copy. */
static inline void copy_slot(char *to, char *from, size_t size)
{
    if (size > 4 * GRANULE) {
        memcpy(to, from, size);
        return;
    }
    for (size_t done = 0; done < size; done += GRANULE)
        memcpy(to + done, opaque(from + done), GRANULE);
}

void *heap_resize(void *block, size_t size)
{
    struct own_block own;
    if (unlikely(size > TABLED_MAX || !find_own_block(block, &own)))
        return resize_slowly(block, size);
    struct thread_heap *self = heap_self;
    size_t offset = tabled_bin(self, size);
    if (bin_at(self, offset) == own.bin)
        return block;
    void *moved = heap_alloc_in_bin(self, offset, size, heap_alloc_slowly);
    if (likely(moved)) {
        copy_slot(moved, block, smaller(size, class_size(heap_bin_class(self, own.bin))));
        heap_free(block);
    }
    return moved;
}

bool heap_trim(void)
{
    heap_enter();
    heap_thread_trim();
    heap_remote_trim();
    heap_lock();
    bool any = heap_span_purge_all();
    heap_unlock();
    return any;
}
