#include "allocator/area.h"

#include <string.h>
#include <sys/mman.h>

#include "allocator/os.h"

/* The kernel puts programs at two thirds of the address space and maps downwards from its top, or
 * else near one third. V8 picks addresses in the lower half. The areas lie just above that. */
void heap_area_place(struct area *threads, struct area *chunks, struct area *blocks)
{
    uintptr_t top = (uintptr_t)1 << (64 - __builtin_clzl((uintptr_t)__builtin_frame_address(0)));
#ifdef __SANITIZE_THREAD__
    top = (uintptr_t)1 << 39; /* all that ThreadSanitizer leaves to the program down there */
#endif
    size_t capacity = smaller(top / 16, (size_t)1 << 40);
    const struct {
        struct area *area;
        size_t capacity, gap_max;
    } plan[] = {
        {threads, capacity / 64, top / 16},
        {chunks, capacity / 32, capacity / 64},
        {blocks, capacity, capacity / 64},
    };
    uint64_t random[3];
    heap_os_random(random, sizeof random);
    /* Valgrind keeps its own memory right at the half. The areas still end below two thirds. */
    uintptr_t next = top / 2 + top / 32;
    for (int i = 0; i < 3; i++) {
        next += round_up(1 + random[i] % plan[i].gap_max, HUGE_PAGE);
        *plan[i].area = (struct area){.start = (char *)next, .capacity = plan[i].capacity};
        next += plan[i].capacity;
    }
}

static bool map_range(const struct area *area, size_t from, size_t to)
{
    if (!heap_os_map_at(area->start + from, to - from))
        return false;
    heap_os_advise(area->start + from, to - from, MADV_NOHUGEPAGE);
    return true;
}

bool heap_area_grow(struct area *area, size_t size, size_t step)
{
    if (size <= area->mapped)
        return true;
    size = round_up(size, step);
    if (size > area->capacity || !map_range(area, area->mapped, size))
        return false;
    area->mapped = size;
    return true;
}

void heap_area_shrink(struct area *area, size_t size)
{
    heap_os_unmap(area->start + size, area->mapped - size);
    area->mapped = size;
}

/* Moves the holes from `from` on so that they begin at `to`. */
static void shift_holes(struct holes *holes, size_t from, size_t to)
{
    memmove(&holes->at[to], &holes->at[from], (holes->count - from) * sizeof holes->at[0]);
    holes->count = holes->count + to - from;
}

void heap_area_punch(const struct area *area, struct holes *holes, size_t from, size_t to)
{
    from = round_up(from, HUGE_PAGE);
    to -= to % HUGE_PAGE;
    size_t first = 0;
    while (first < holes->count && holes->at[first].to < from)
        first++;
    size_t last = first;
    while (last < holes->count && holes->at[last].from <= to)
        last++;
    if (from >= to || (first == last && holes->count == HOLES_MAX))
        return;

    size_t done = from;
    for (const struct hole *hole = &holes->at[first]; hole < &holes->at[last]; hole++) {
        if (done < hole->from)
            heap_os_unmap(area->start + done, hole->from - done);
        done = hole->to;
        from = smaller(from, hole->from);
    }
    to = larger(to, done);
    heap_os_unmap(area->start + done, to - done);
    shift_holes(holes, last, first + 1);
    holes->at[first] = (struct hole){from, to};
}

/* A hole is filled from its start, so that it never becomes two. */
bool heap_area_fill(const struct area *area, struct holes *holes, size_t from, size_t to)
{
    for (size_t i = holes->count; i-- > 0 && holes->at[i].to > from;) {
        struct hole *hole = &holes->at[i];
        if (hole->from >= to)
            continue;
        size_t end = smaller(hole->to, round_up(to, HUGE_PAGE));
        if (!map_range(area, hole->from, end))
            return false;
        hole->from = end;
        if (end == hole->to)
            shift_holes(holes, i + 1, i);
    }
    return true;
}
