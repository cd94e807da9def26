#include "daemon/runtimes/table/ranges.h"

#include "daemon/runtimes/build.h"

#include <stdlib.h>

/* A node is four cache lines, which load side by side. */
enum { FANOUT = 16, BUCKETS = 256, CHILDREN = 4, PROGRESS_SPANS = 1 << 16 };

#define HALF ((uint128)1 << 127)
#define HIGHEST (~(uint128)0)

struct span {
    uint128 first, last;
    const struct table_row *row;
    uint32_t order;
    bool maybe_ipv4; /* both ends are integers of 32 bits */
};

static struct span *spans_in(const struct buffer *buffer, size_t *count)
{
    *count = buffer_size(buffer) / sizeof(struct span);
    return (struct span *)buffer_bytes(buffer);
}

static bool is_small(struct point point)
{
    return !point.address && point.value <= UINT32_MAX;
}

static uint128 as_address(struct point point)
{
    return is_small(point) ? POINT_IPV4_BASE + point.value : point.value;
}

const char *ranges_add(struct range_index *index, struct point first, struct point last,
                       const struct table_row *row)
{
    struct span span = {first.value, last.value, row,
                        (uint32_t)(buffer_size(&index->spans) / sizeof span),
                        is_small(first) && is_small(last)};
    if (first.address || last.address) {
        index->addresses = true;
        span.first = as_address(first);
        span.last = as_address(last);
    } else {
        index->has_huge |= !last.negative && last.value >> 120;
        index->has_ipv4_numbers |= point_is_ipv4(first.value) && point_is_ipv4(last.value);
        index->has_crossing |= is_small(first) && !is_small(last);
    }
    index->negatives |= first.negative;
    if (first.negative == last.negative ? span.last < span.first : last.negative)
        return "ends before it starts";
    if (index->negatives && (index->addresses || index->has_huge))
        return "brings negative numbers and IP addresses into one table";
    if (index->addresses && index->has_crossing)
        return "brings IP addresses into one table with a range of integers that begins among "
               "those of IPv4 and ends beyond them";
    buffer_append(&index->spans, &span, sizeof span);
    return NULL;
}

static int by_first(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static int by_rank(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    uint128 a_width = a->last - a->first, b_width = b->last - b->first;
    if (a_width != b_width)
        return a_width < b_width ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static uint128 higher(uint128 a, uint128 b)
{
    return a > b ? a : b;
}

/* A radix sort in place. On millions of ranges, qsort alone takes longer than reading them. */
static void sort_by_first(struct span *spans, size_t count)
{
    if (count < BUCKETS / 8) {
        qsort(spans, count, sizeof *spans, by_first);
        return;
    }
    uint128 low = HIGHEST, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = spans[i].first < low ? spans[i].first : low;
        high = higher(high, spans[i].first);
    }
    unsigned shift = 0;
    while ((high - low) >> shift >= BUCKETS)
        shift++;
    size_t next[BUCKETS], ends[BUCKETS] = {0};
    for (size_t i = 0; i < count; i++)
        ends[(spans[i].first - low) >> shift]++;
    for (size_t bucket = 0, sum = 0; bucket < BUCKETS; bucket++) {
        next[bucket] = sum;
        ends[bucket] = sum += ends[bucket];
    }
    for (size_t bucket = 0, start = 0; bucket < BUCKETS; start = ends[bucket++]) {
        while (next[bucket] < ends[bucket]) {
            struct span *here = &spans[next[bucket]], span = *here;
            struct span *home = &spans[next[(span.first - low) >> shift]++];
            __builtin_prefetch(home + 2);
            *here = *home;
            *home = span;
        }
        if (shift && ends[bucket] - start > 1)
            sort_by_first(spans + start, ends[bucket] - start);
    }
}

static void place_and_sort(struct range_index *index, struct span *spans, size_t count)
{
    /* Some IPv6 databases write every address as its integer, those of ::ffff:0:0/96 included. */
    index->addresses |= index->has_huge && index->has_ipv4_numbers;
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        uint128 shift = index->negatives ? HALF : 0;
        if (index->addresses && spans[i].maybe_ipv4)
            shift = POINT_IPV4_BASE;
        spans[i].first += shift;
        spans[i].last += shift;
        sorted &= i == 0 || spans[i - 1].first <= spans[i].first;
    }
    if (!sorted)
        sort_by_first(spans, count);
}

/* The ranges that have begun, as a heap with the best rank on top. A node's children lie side by
 * side, and carry enough of their widths that comparing them seldom reads the ranges themselves. */
struct open_spans {
    struct open_span {
        uint64_t rough_width;
        const struct span *span;
    } * heap;
    size_t count;
};

static bool outranks(struct open_span a, struct open_span b)
{
    return a.rough_width != b.rough_width ? a.rough_width < b.rough_width
                                          : by_rank(a.span, b.span) < 0;
}

static void open_span(struct open_spans *open, const struct span *span)
{
    uint128 width = span->last - span->first;
    struct open_span added = {(uint64_t)(width >> 63 ? HALF >> 64 | width >> 65 : width), span};
    size_t at = open->count++;
    for (; at > 0 && outranks(added, open->heap[(at - 1) / CHILDREN]); at = (at - 1) / CHILDREN)
        open->heap[at] = open->heap[(at - 1) / CHILDREN];
    open->heap[at] = added;
}

static void close_best(struct open_spans *open)
{
    struct open_span *heap = open->heap, moved = heap[--open->count];
    size_t at = 0;
    for (size_t first, best; (best = first = CHILDREN * at + 1) < open->count; at = best) {
        for (size_t child = first + 1; child < first + CHILDREN && child < open->count; child++)
            best = outranks(heap[child], heap[best]) ? child : best;
        if (outranks(moved, heap[best]))
            break;
        heap[at] = heap[best];
    }
    heap[at] = moved;
}

/* Sweeps the line, stopping wherever a range begins or the winning one ends. */
static void cut_segments(struct range_index *index, const struct span *spans, size_t count)
{
    struct open_spans open = {buffer_must(calloc(count + 1, sizeof *open.heap)), 0};
    uint128 *starts = buffer_must(calloc(2 * count + 1, sizeof *starts));
    const struct table_row **winners = buffer_must(calloc(2 * count + 1, sizeof(void *)));
    size_t segments = 0, next = 0;
    for (uint128 at = 0;;) {
        while (open.count && open.heap->span->last < at)
            close_best(&open);
        for (; next < count && spans[next].first == at; next++) {
            open_span(&open, &spans[next]);
            if (next % PROGRESS_SPANS == 0)
                build_progress(3 * count + next, 4 * count);
        }
        const struct span *best = open.count ? open.heap->span : NULL;
        const struct table_row *row = best ? best->row : NULL;
        if (!segments || winners[segments - 1] != row) {
            starts[segments] = at;
            winners[segments++] = row;
        }
        uint128 last = best ? best->last : HIGHEST;
        if (next == count && last == HIGHEST)
            break;
        at = next < count && spans[next].first <= last ? spans[next].first : last + 1;
    }
    free(open.heap);
    index->winners = buffer_must(reallocarray(winners, segments, sizeof(void *)));
    index->levels[0] = buffer_must(reallocarray(starts, segments, sizeof *starts));
    index->level_sizes[0] = segments;
}

static void sample_levels(struct range_index *index)
{
    size_t level = 1;
    for (; index->level_sizes[level - 1] > FANOUT; level++) {
        size_t size = (index->level_sizes[level - 1] + FANOUT - 1) / FANOUT;
        index->levels[level] = buffer_must(calloc(size, sizeof(uint128)));
        index->level_sizes[level] = size;
        for (size_t i = 0; i < size; i++)
            index->levels[level][i] = index->levels[level - 1][i * FANOUT];
    }
    index->level_count = level;
}

static uint128 measure_reach(struct range_index *index, const struct span *spans, size_t low,
                             size_t high)
{
    if (low == high)
        return 0;
    size_t middle = low + (high - low) / 2;
    uint128 below = higher(measure_reach(index, spans, low, middle),
                           measure_reach(index, spans, middle + 1, high));
    return index->reach[middle] = higher(below, spans[middle].last);
}

static void keep_overlapping(struct range_index *index, struct span *spans, size_t count)
{
    size_t kept = 0;
    uint128 reached = 0;
    for (size_t i = 0; i < count; i++) {
        struct span span = spans[i];
        if ((i > 0 && span.first <= reached) || (i + 1 < count && span.last >= spans[i + 1].first))
            spans[kept++] = span;
        reached = higher(reached, span.last);
    }
    size_t size = kept * sizeof *spans;
    spans = buffer_must(realloc(spans, size + 1));
    index->spans = (struct buffer){(char *)spans, 0, size, size + 1};
    index->overlap_count = kept;
    index->reach = buffer_must(calloc(kept + 1, sizeof *index->reach));
    measure_reach(index, spans, 0, kept);
}

void ranges_build(struct range_index *index)
{
    size_t count;
    struct span *spans = spans_in(&index->spans, &count);
    place_and_sort(index, spans, count);
    cut_segments(index, spans, count);
    sample_levels(index);
    keep_overlapping(index, spans, count);
}

void ranges_free(struct range_index *index)
{
    for (size_t i = 0; i < index->level_count; i++)
        free(index->levels[i]);
    free(index->winners);
    free(index->reach);
    buffer_free(&index->spans);
}

/* Returns false for a point that the table's line does not have. */
static bool place(const struct range_index *index, struct point point, uint128 *at)
{
    if (point.negative && !index->negatives)
        return false;
    if (index->addresses) {
        *at = as_address(point);
        return true;
    }
    /* ::1 is not 0.0.0.1. */
    if (point.address && point.value <= UINT32_MAX)
        return false;
    *at = point.address && point_is_ipv4(point.value) ? (uint32_t)point.value : point.value;
    if (!index->negatives)
        return true;
    *at += HALF;
    return point.negative || point.value < HALF;
}

static const struct table_row *winner_at(const struct range_index *index, uint128 at)
{
    size_t found = 0;
    for (size_t level = index->level_count; level-- > 0;) {
        size_t start = found * FANOUT, size = index->level_sizes[level];
        size_t end = start + FANOUT < size ? start + FANOUT : size;
        if (level == 0) {
            __builtin_prefetch(&index->winners[start]);
            __builtin_prefetch(&index->winners[end - 1]);
        }
        found = start;
        for (size_t i = start + 1; i < end; i++)
            found += index->levels[level][i] <= at;
    }
    return index->winners[found];
}

const struct table_row *ranges_find(const struct range_index *index, struct point point)
{
    uint128 at;
    return place(index, point, &at) ? winner_at(index, at) : NULL;
}

static void collect(const struct range_index *index, uint128 at, size_t low, size_t high,
                    struct buffer *found)
{
    size_t middle = low + (high - low) / 2;
    if (low == high || index->reach[middle] < at)
        return;
    collect(index, at, low, middle, found);
    const struct span *span = (const struct span *)index->spans.data + middle;
    if (span->first > at)
        return;
    if (span->last >= at)
        buffer_append(found, span, sizeof *span);
    collect(index, at, middle + 1, high, found);
}

void ranges_find_all(const struct range_index *index, struct point point, struct buffer *rows)
{
    uint128 at;
    const void *winner = place(index, point, &at) ? winner_at(index, at) : NULL;
    if (!winner)
        return;
    buffer_append(rows, &winner, sizeof winner);
    struct buffer found = {0};
    collect(index, at, 0, index->overlap_count, &found);
    size_t count;
    struct span *spans = spans_in(&found, &count);
    if (count)
        qsort(spans, count, sizeof *spans, by_rank);
    for (size_t i = 1; i < count; i++)
        buffer_append(rows, &spans[i].row, sizeof winner);
    buffer_free(&found);
}
