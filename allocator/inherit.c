#include "allocator/inherit.h"

#include <string.h>
#include <sys/mman.h>

#include "allocator/generation.h"
#include "allocator/run.h"

/* A process takes this many units before it looks at inherited ones: a short life copies none. */
#define UNSWEPT_UNITS (((size_t)4 << 20) / UNIT)
/* Units looked at for each one taken, so a whole round costs a sixteenth of the inherited size. */
enum { SWEEP_RATE = 16 };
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

/* Frozen pages stay shared for good, while a plain parent may have left its pages to us. */
static bool is_worth_converting(const struct run *run)
{
    size_t room = run->capacity - heap_run_count_allocated(run);
    return room * (run->unit < heap.frozen_units ? 2 : 8) >= run->capacity;
}

void heap_inherit_sweep(size_t size)
{
    struct generation *now = heap.now;
    size_t units = size / UNIT + 1;
    now->units_taken += units;
    if (now->units_taken < UNSWEPT_UNITS)
        return;
    for (size_t left = smaller(SWEEP_RATE * units, heap.inherited_units); left; left--) {
        size_t unit = now->sweep_cursor;
        now->sweep_cursor = unit + 1 < heap.inherited_units ? unit + 1 : 0;
        struct run *run = is_off_limits(unit) ? NULL : inherited_run(unit);
        if (run && is_worth_converting(run))
            heap_run_convert(run);
    }
}

void heap_inherit_scavenge(void)
{
    for (size_t unit = 0; unit < heap.inherited_units; unit++) {
        struct run *run = is_off_limits(unit) ? NULL : inherited_run(unit);
        if (run && heap_run_count_allocated(run) < run->capacity)
            heap_run_convert(run);
    }
}

void heap_inherit_freed(size_t offset)
{
    size_t unit = offset / UNIT;
    if (unit < heap.frozen_units || peek(live_word(offset)) & ~peek(pending_word(offset)))
        return;
    heap_lock();
    if (is_inherited(peek(tag_at(unit))) && heap_run_count_allocated(run_holding(unit)) == 0)
        heap_run_convert(run_holding(unit));
    heap_unlock();
}

static size_t count_links(const struct run *run)
{
    return run->carved - smaller(run->carved, heap_run_count_allocated(run));
}

/* Whether converting the chunk's runs would copy a third of it or more, fault by fault. A large
 * block rules it out, since the program may have changed that block's protection. */
static bool is_worth_thawing(size_t first)
{
    size_t pages = 0, covered = 0, page_size = heap_os_page_size();
    for (size_t unit = first; unit < first + CHUNK_UNITS; unit++) {
        const struct run *run = inherited_run(unit);
        covered += is_small(class_at(unit)) || run_at(unit)->is_free;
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
            heap_run_convert(run);
    }
    heap_os_unmap(scratch.next, scratch.left);
}
