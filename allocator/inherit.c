#include "allocator/inherit.h"

#include <string.h>
#include <sys/mman.h>

#include "allocator/lock.h"
#include "allocator/run.h"

#define SCRATCH_BYTES (32 * CHUNK)
/* Each thawed chunk may split a mapping. */
enum { THAW_GAPS_MAX = 4096 };

static struct run *inherited_run(size_t unit)
{
    return is_inherited(peek(tag_at(unit))) ? run_starting_at(unit) : NULL;
}

static bool is_off_limits(size_t unit)
{
    return unit < heap.frozen_units && heap.now->spares_frozen;
}

/* The owner in the tag of a reusable run. It counts as inherited, and no thread has its number. */
static uint64_t reusable_owner(void)
{
    return heap.nobody - (UINT64_C(1) << TAG_THREAD_SHIFT);
}

static bool is_reusable(const struct run *run)
{
    return owner_in(peek(tag_at(run->unit))) == reusable_owner();
}

static void convert(struct run *run)
{
    if (is_reusable(run))
        ring_remove(&heap.now->reusable[class_at(run->unit)], run);
    heap_run_convert(run);
}

void heap_inherit_reuse(unsigned size_class)
{
    struct generation *now = heap.now;
    while (now->reusable[size_class] && !now->orphans[size_class])
        convert(now->reusable[size_class]);
}

void heap_inherit_scavenge(void)
{
    for (size_t unit = 0; unit < heap.inherited_units; unit++) {
        struct run *run = is_off_limits(unit) ? NULL : inherited_run(unit);
        if (run && heap_run_count_allocated(run) < run->capacity)
            convert(run);
    }
}

/* Frozen pages stay shared for good, while a plain parent may have left its pages to us. */
static void review(struct run *run)
{
    size_t room = run->capacity - heap_run_count_allocated(run);
    if (room == run->capacity) {
        convert(run);
    } else if (!is_reusable(run) &&
               room * (run->unit < heap.frozen_units ? 2 : 8) >= run->capacity) {
        unsigned size_class = class_at(run->unit);
        heap_unit_retag(run->unit, reusable_owner(), size_class);
        ring_add(&heap.now->reusable[size_class], run);
    }
}

/* The block's word of the bitmaps stands for its run, so that most frees take no lock: the run is
 * reviewed when a quarter of the word's blocks have been freed, then half, and then all. */
void heap_inherit_freed(size_t offset)
{
    size_t unit = offset / UNIT;
    int blocks = __builtin_popcountl(peek(live_word(offset)));
    int freed = __builtin_popcountl(peek(pending_word(offset)));
    if (is_off_limits(unit) ||
        (freed != (blocks + 3) / 4 && freed != (blocks + 1) / 2 && freed != blocks))
        return;
    heap_lock();
    if (is_inherited(peek(tag_at(unit))))
        review(run_holding(unit));
    heap_unlock();
}

static size_t count_links(const struct run *run)
{
    return run->carved - smaller(run->carved, heap_run_count_allocated(run));
}

/* Whether converting the chunk's runs would copy a third of it or more, fault by fault. A block
 * of a page or more rules it out, since the program may have changed that page's protection. */
static bool is_worth_thawing(size_t first)
{
    size_t pages = 0, covered = 0, page_size = heap_os_page_size();
    for (size_t unit = first; unit < first + CHUNK_UNITS; unit++) {
        const struct run *run = inherited_run(unit);
        unsigned size_class = class_at(unit);
        covered +=
            is_small(size_class) ? class_size(size_class) < page_size : run_at(unit)->is_free;
        if (run)
            pages += smaller(count_links(run), run->units * UNIT / page_size);
    }
    return covered == CHUNK_UNITS && pages >= CHUNK / page_size / 3;
}

/* Untouched huge pages. Chunks that move out of one such mapping, side by side, stay one. */
struct scratch {
    char *next;
    size_t left;
};

/* Replaces a shared chunk with a private copy on a huge page, if there is memory for one. */
static void thaw(size_t first, struct scratch *scratch)
{
    if (!scratch->left) {
        if (!(scratch->next = heap_os_map_aligned(SCRATCH_BYTES)))
            return;
        scratch->left = SCRATCH_BYTES;
        heap_os_advise(scratch->next, SCRATCH_BYTES, MADV_HUGEPAGE);
    }
    char *chunk = unit_start(first);
    memcpy(scratch->next, chunk, CHUNK);
    if (mremap(scratch->next, CHUNK, CHUNK, MREMAP_MAYMOVE | MREMAP_FIXED, chunk) != chunk)
        heap_die("mremap failed at", chunk);
    scratch->next += CHUNK;
    scratch->left -= CHUNK;
}

void heap_inherit_all(bool alone)
{
    struct scratch scratch = {0};
    size_t gaps = 0, thawed_end = 0;
    bool may_thaw = alone && !heap.shuns_huge_pages;
    for (size_t unit = 0; unit < heap.inherited_units; unit++) {
        if (may_thaw && unit % CHUNK_UNITS == 0 && gaps < THAW_GAPS_MAX && is_worth_thawing(unit)) {
            thaw(unit, &scratch);
            gaps += unit != thawed_end;
            thawed_end = unit + CHUNK_UNITS;
        }
        struct run *run = inherited_run(unit);
        if (run && count_links(run))
            convert(run);
    }
    heap_os_unmap(scratch.next, scratch.left);
}
