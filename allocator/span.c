#include "allocator/span.h"

#include <string.h>

#include "allocator/density.h"

#define MIB_UNITS (((size_t)1 << 20) / UNIT)
/* Free memory that is kept however little is in use. */
#define KEPT_UNITS (8 * MIB_UNITS)
/* The same, once a program has taken so much returned memory again that it will clearly go on. A
 * few phases of work stay below that, and leave nothing behind. */
#define KEPT_LATER_UNITS (64 * MIB_UNITS)
#define TOO_MANY_MISSED_UNITS (512 * MIB_UNITS)
/* Free memory may raise the peak by a quarter and this much. */
#define SLACK_UNITS (2 * MIB_UNITS)
/* A span of this size has its own rule for huge pages, and goes back to the system as soon as it is
 * freed, addresses and all. */
#define VAST_UNITS (32 * MIB_UNITS)
enum { FIT_TRIES = 8 };

/* Exact below 8 units, then four bins to each doubling. */
static unsigned bin_of(size_t units)
{
    unsigned shift = 61 - (unsigned)__builtin_clzl(units | 4);
    return (unsigned)(units >> shift) + 4 * shift;
}

static unsigned lowest_bin(unsigned __int128 bins)
{
    uint64_t low = (uint64_t)bins;
    return low ? __builtin_ctzl(low) : 64 + __builtin_ctzl((uint64_t)(bins >> 64));
}

static unsigned highest_bin(unsigned __int128 bins)
{
    uint64_t high = (uint64_t)(bins >> 64);
    return high ? 127 - __builtin_clzl(high) : 63 - __builtin_clzl((uint64_t)bins);
}

enum dirt_action { DIRT_COUNT, DIRT_SET, DIRT_CLEAR };

struct dirt {
    size_t units;
    size_t end; /* the unit after the last dirty one */
};

/* Tells which of the units were dirty. */
static struct dirt visit_dirt(size_t unit, size_t units, enum dirt_action action)
{
    struct dirt dirt = {0, unit};
    for (size_t end = unit + units, step; unit < end; unit += step) {
        step = smaller(64 - unit % 64, end - unit);
        uint64_t *word = &chunk_at(unit)->dirty[unit % CHUNK_UNITS / 64];
        uint64_t mask = UINT64_MAX >> (64 - step) << unit % 64;
        if (action == DIRT_SET) {
            *word |= mask;
        } else if (*word & mask) {
            dirt.units += (size_t)__builtin_popcountl(*word & mask);
            dirt.end = unit - unit % 64 + 64 - (size_t)__builtin_clzl(*word & mask);
            if (action == DIRT_CLEAR)
                *word &= ~mask;
        }
    }
    return dirt;
}

static void list_span(size_t unit, size_t units, size_t dirty_units)
{
    if (units == 0)
        return;
    struct run *span = run_at(unit), *last = run_at(unit + units - 1);
    span->unit = last->unit = (uint32_t)unit;
    span->is_free = last->is_free = true;
    span->units = (uint32_t)units;
    span->dirty_units = (uint32_t)dirty_units;
    struct span_bins *bins = dirty_units ? &heap.dirty : &heap.clean;
    unsigned bin = bin_of(units);
    ring_add(&bins->rings[bin], span);
    bins->rings[bin] = span; /* the one freed last is the likeliest to be in the cache */
    bins->occupied |= (unsigned __int128)1 << bin;
    heap.dirty_units += dirty_units;
}

static void unlist_span(struct run *span)
{
    span->is_free = run_at(span->unit + span->units - 1)->is_free = false;
    struct span_bins *bins = span->dirty_units ? &heap.dirty : &heap.clean;
    unsigned bin = bin_of(span->units);
    ring_remove(&bins->rings[bin], span);
    if (!bins->rings[bin])
        bins->occupied &= ~((unsigned __int128)1 << bin);
    heap.dirty_units -= span->dirty_units;
}

static struct run *free_span_before(size_t unit)
{
    return unit > heap.frozen_units && run_at(unit - 1)->is_free ? run_holding(unit - 1) : NULL;
}

static struct run *free_span_from(size_t unit)
{
    return unit < heap.frontier && run_at(unit)->is_free ? run_at(unit) : NULL;
}

static struct run *merge_span(size_t unit, size_t units, size_t dirty_units)
{
    struct run *neighbours[] = {free_span_before(unit), free_span_from(unit + units)};
    for (int side = 0; side < 2; side++) {
        struct run *span = neighbours[side];
        if (!span)
            continue;
        unlist_span(span);
        unit = smaller(unit, span->unit);
        units += span->units;
        dirty_units += span->dirty_units;
    }
    list_span(unit, units, dirty_units);
    return run_at(unit);
}

static void unmap_units(size_t unit, size_t end)
{
    heap_area_punch(&heap.block_area, &heap.holes, unit * UNIT, end * UNIT);
}

/* Purges a free span from its end, by chunks, until `wanted` dirty units have gone. */
static void purge_span(struct run *span, size_t wanted)
{
    size_t unit = span->unit, end = unit + span->units, purged = 0;
    size_t from = end, stretch_end = end; /* a stretch of dirty chunks takes one call */
    unlist_span(span);
    while (purged < smaller(wanted, span->dirty_units)) {
        size_t to = from;
        from = larger(unit, (to - 1) / CHUNK_UNITS * CHUNK_UNITS);
        size_t found = visit_dirt(from, to - from, DIRT_CLEAR).units;
        if (!found) {
            heap_os_purge(unit_start(to), (stretch_end - to) * UNIT);
            stretch_end = from;
        } else {
            chunk_at(from)->is_huge = false;
        }
        purged += found;
    }
    heap_os_purge(unit_start(from), (stretch_end - from) * UNIT);
    list_span(unit, end - unit, span->dirty_units - purged);
    size_t clean_from = span->dirty_units ? from : unit;
    if (end - clean_from >= VAST_UNITS)
        unmap_units(clean_from, end);
}

/* The largest spans go first: they take the fewest calls, and split the fewest huge pages. */
static void purge_down_to(size_t dirty_units)
{
    while (heap.dirty_units > dirty_units)
        purge_span(heap.dirty.rings[highest_bin(heap.dirty.occupied)]->previous,
                   heap.dirty_units - dirty_units);
}

/* Makes room under a limit on address space. */
static void unmap_free_spans(void)
{
    purge_down_to(0);
    for (unsigned bin = SPAN_BINS - 1; bin >= bin_of(2 * CHUNK_UNITS); bin--) {
        struct run *first = heap.clean.rings[bin];
        for (struct run *span = first; span; span = span->next == first ? NULL : span->next)
            unmap_units(span->unit, span->unit + span->units);
    }
}

static bool map_units(size_t unit, size_t units)
{
    return heap_area_fill(&heap.block_area, &heap.holes, unit * UNIT, (unit + units) * UNIT);
}

/* Moves the frontier on, and returns the free span that then ends at it. */
static struct run *advance(size_t units)
{
    size_t unit = heap.frontier, mapped = heap.block_area.mapped;
    size_t end = round_up((unit + units) * UNIT, CHUNK);
    size_t described = heap.chunk_area.mapped;
    if (!heap_area_grow(&heap.block_area, end, CHUNK))
        return NULL;
    if (!heap_area_grow(&heap.chunk_area, end / CHUNK * sizeof(struct chunk), HUGE_PAGE)) {
        heap_area_shrink(&heap.block_area, mapped);
        return NULL;
    }
    if (heap.chunk_area.mapped > described && heap_density_has_credit())
        heap_os_make_huge(heap.chunk_area.start + described);
    if (end / GRANULE > atomic_load(&heap.granules))
        atomic_store(&heap.granules, end / GRANULE);
    /* Storing first spares a new page of descriptors a read fault ahead of its write fault. */
    run_at(unit)->units = (uint32_t)units;
    struct run *span = merge_span(unit, units, 0);
    heap.frontier += units;
    return span;
}

static struct run *best_fit(const struct span_bins *bins, size_t units)
{
    unsigned bin = bin_of(units);
    struct run *span = bins->rings[bin];
    for (int tries = 0; span && tries < FIT_TRIES; tries++, span = span->next)
        if (span->units >= units)
            return span;
    unsigned __int128 above = bins->occupied >> (bin + 1);
    return above ? bins->rings[bin + 1 + lowest_bin(above)] : NULL;
}

/* Tells density.h of the clean units that are about to be taken from a free span. Returns the unit
 * after the last huge page that this brought about, or 0. */
static size_t choose_pages(const struct run *span, size_t unit, size_t units, enum span_use use)
{
    size_t span_end = span->unit + span->units, huge_end = 0;
    if (span->dirty_units == span->units)
        return 0;
    heap_density_judge(units);
    for (size_t end = unit + units, step; unit < end; unit += step) {
        step = smaller(CHUNK_UNITS - unit % CHUNK_UNITS, end - unit);
        bool is_whole = unit % CHUNK_UNITS == 0 &&
                        (span_end == heap.frontier || span_end >= unit + CHUNK_UNITS);
        if (is_whole && visit_dirt(unit, CHUNK_UNITS, DIRT_COUNT).units == 0 &&
            heap_density_open_chunk(unit, step, use))
            huge_end = unit + CHUNK_UNITS;
        if (!chunk_at(unit)->is_huge)
            heap_density_sample(step - visit_dirt(unit, step, DIRT_COUNT).units, use);
    }
    return huge_end;
}

/* The free rest of a new huge page is resident, so it counts as dirty. */
static void soil(size_t unit, size_t end)
{
    if (unit >= end || (end > heap.frontier && !advance(end - heap.frontier)))
        return;
    struct run *span = run_at(unit);
    unlist_span(span);
    visit_dirt(unit, end - unit, DIRT_SET);
    list_span(unit, span->units, span->dirty_units + (end - unit));
}

/* Takes a range out of a free span. Returns how far into the range its dirty units reach. */
static size_t carve(struct run *span, size_t unit, struct span_request request)
{
    size_t units = request.units + request.spare_units, huge_end = 0;
    if (request.units < VAST_UNITS)
        huge_end = choose_pages(span, unit, request.units, request.use);
    else if (!request.is_zeroed)
        heap_density_open_vast(unit, units);
    size_t first = span->unit, end = first + span->units, dirty_units = span->dirty_units;
    struct dirt before = {0, first}, taken = {0, unit};
    if (dirty_units) {
        before = visit_dirt(first, unit - first, DIRT_COUNT);
        taken = visit_dirt(unit, units, DIRT_CLEAR);
    }
    unlist_span(span);
    list_span(first, unit - first, before.units);
    list_span(unit + units, end - unit - units, dirty_units - before.units - taken.units);
    soil(unit + units, huge_end);

    size_t fresh = larger(unit + units, huge_end) - unit - taken.units;
    size_t missed = smaller(fresh, heap.returned_units);
    heap.returned_units -= missed;
    heap.missed_units += missed;
    heap.used_units += units;
    heap.peak_units = larger(heap.peak_units, heap.used_units);
    /* Free memory that fits no request must not push the peak up. */
    size_t ceiling = heap.peak_units + heap.peak_units / 4 + SLACK_UNITS;
    if (heap.used_units + heap.dirty_units > ceiling)
        purge_down_to(ceiling - heap.used_units);
    return taken.end - unit;
}

static struct run *find_span(size_t units)
{
    struct run *span = best_fit(&heap.dirty, units);
    if (span || (span = best_fit(&heap.clean, units)))
        return span;
    span = free_span_before(heap.frontier);
    if (span && span->units >= units)
        return span;
    return advance(units - (span ? span->units : 0));
}

static struct run *find_mapped_span(size_t units)
{
    for (int tries = 0; tries < 2 && units <= heap.block_area.capacity / UNIT; tries++) {
        struct run *span = find_span(units);
        if (span && map_units(span->unit, units))
            return span;
        unmap_free_spans();
    }
    return NULL;
}

struct run *heap_span_take(struct span_request request, size_t *dirty)
{
    size_t units = request.units + request.spare_units, alignment = request.alignment;
    struct run *span = find_mapped_span(units + (larger(alignment, UNIT) / UNIT - 1));
    if (!span)
        return NULL;
    uintptr_t start = round_up((uintptr_t)unit_start(span->unit), alignment);
    size_t unit = offset_of((void *)start) / UNIT;
    size_t dirty_units = carve(span, unit, request);
    if (dirty)
        *dirty = dirty_units * UNIT;
    span = run_at(unit);
    span->unit = (uint32_t)unit;
    span->units = (uint32_t)units;
    return span;
}

bool heap_span_resize(struct run *span, size_t units)
{
    size_t end = span->unit + span->units;
    if (units < span->units) {
        heap_span_release(span->unit + units, span->units - units);
    } else if (units > span->units) {
        size_t more = units - span->units;
        if (span->unit < heap.frozen_units || units > heap.block_area.capacity / UNIT)
            return false;
        struct run *next = free_span_from(end);
        size_t at_hand = next ? next->units : 0;
        if (at_hand < more)
            next = end + at_hand == heap.frontier ? advance(more - at_hand) : NULL;
        if (!next || !map_units(end, more))
            return false;
        carve(next, end, (struct span_request){.units = more, .use = SPAN_FOR_LARGER});
    }
    span->units = (uint32_t)units;
    return true;
}

void heap_span_release(size_t unit, size_t units)
{
    if (unit < heap.frozen_units) {
        heap_os_discard(unit_start(unit), units * UNIT);
        return;
    }
    heap.used_units -= units;
    heap_density_close(unit, units);
    if (units >= VAST_UNITS) {
        heap_os_purge(unit_start(unit), units * UNIT);
        purge_span(merge_span(unit, units, 0), SIZE_MAX);
        return;
    }
    visit_dirt(unit, units, DIRT_SET);
    merge_span(unit, units, units);
    /* A collected heap swings between one and two times its live size, and a program that frees a
     * large buffer tends to want another. Neither should fault its memory in again each time. */
    heap.largest_freed = larger(heap.largest_freed, units);
    size_t kept = heap.missed_units < TOO_MANY_MISSED_UNITS ? KEPT_UNITS : KEPT_LATER_UNITS;
    size_t allowed = heap.used_units + larger(kept, 2 * heap.largest_freed);
    size_t dirty_units = heap.dirty_units;
    if (dirty_units > allowed)
        purge_down_to(allowed - allowed / 4);
    heap.returned_units += dirty_units - heap.dirty_units;
}

bool heap_span_purge_all(void)
{
    bool any = heap.dirty_units > 0;
    purge_down_to(0);
    heap.returned_units = heap.missed_units = 0;
    return any;
}

void heap_span_freeze(void)
{
    heap.frozen_units = heap.frontier = round_up(heap.frontier, CHUNK_UNITS);
    heap.used_units = heap.peak_units = heap.largest_freed = 0;
    memset(&heap.clean, 0, sizeof heap.clean);
}
