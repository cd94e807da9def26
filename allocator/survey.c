#include "allocator/survey.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "allocator/layout.h"
#include "allocator/mappings.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

/* Each stretch that stays anonymous adds two mappings, which every fork must copy. */
enum { STRETCHES_MAX = 256 };
/* The zeros outside the stretches may take this much memory, and half as much as the data does. */
#define WRITTEN_ZEROS ((size_t)8 << 20)

struct survey {
    uint8_t *pages;
    size_t count, page_size;
    size_t fewest_zeros; /* in pages, for a stretch to stay */
};

/* Pages that are mostly zeros. */
struct stretch {
    size_t from, to;
    size_t zeros;
};

struct choice {
    struct stretch stretches[STRETCHES_MAX];
    size_t count;
    size_t zeros_left, data; /* in pages: the zeros that are in no stretch, and all the data */
};

static bool is_zeros(const char *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void mark_mapping(const struct mapping *mapping, void *context)
{
    const struct survey *survey = context;
    uintptr_t base = (uintptr_t)heap.base, from = larger(mapping->start, base);
    uintptr_t to = smaller(mapping->end, base + survey->count * survey->page_size);
    if (mapping->is_plain && from < to)
        memset(survey->pages + (from - base) / survey->page_size,
               (mapping->is_read_only ? PAGE_READ_ONLY : 0) |
                   (mapping->is_undumped ? PAGE_UNDUMPED : 0),
               (to - from) / survey->page_size);
}

static bool is_unreadable(char *start, size_t size)
{
    return madvise(start, size, MADV_POPULATE_READ) != 0 && errno != EINVAL;
}

/* The pages of MADV_GUARD_INSTALL show in no list of mappings, so the kernel is asked to try. */
static void mark_guards(const struct survey *survey)
{
    size_t size = survey->page_size, step = CHUNK / size;
    for (size_t first = 0; first < survey->count; first += step) {
        bool has_special = memchr(survey->pages + first, PAGE_SPECIAL | PAGE_STAYS, step);
        if (!has_special && !is_unreadable(heap.base + first * size, CHUNK))
            continue;
        for (size_t page = first; page < first + step; page++)
            if (!(survey->pages[page] & PAGE_SPECIAL) &&
                is_unreadable(heap.base + page * size, size))
                survey->pages[page] = PAGE_SPECIAL | PAGE_STAYS;
    }
}

static void mark_contents(const struct survey *survey)
{
    size_t size = survey->page_size;
    for (size_t unit = 0; unit < heap.frontier; unit += run_at(unit)->units) {
        if (run_at(unit)->is_free)
            continue;
        size_t end = round_up((unit + run_at(unit)->units) * UNIT, size) / size;
        for (size_t page = unit * UNIT / size; page < end; page++)
            if (!(survey->pages[page] & PAGE_SPECIAL))
                survey->pages[page] |=
                    is_zeros(heap.base + page * size, size) ? PAGE_USED : PAGE_USED | PAGE_DATA;
    }
}

/* Keeps the stretches that have the most zeros. */
static void offer(struct choice *choice, struct stretch stretch, size_t fewest_zeros)
{
    if (stretch.zeros < fewest_zeros) {
        choice->zeros_left += stretch.zeros;
    } else if (choice->count < STRETCHES_MAX) {
        choice->stretches[choice->count++] = stretch;
    } else {
        struct stretch *least = &stretch;
        for (size_t i = 0; i < STRETCHES_MAX; i++)
            if (choice->stretches[i].zeros < least->zeros)
                least = &choice->stretches[i];
        choice->zeros_left += least->zeros;
        *least = stretch;
    }
}

/* A stretch runs on across a gap of data that is at most `gap_max` pages long. */
static void choose(struct choice *choice, const struct survey *survey, size_t gap_max)
{
    struct stretch stretch = {0};
    size_t gap = 0;
    choice->count = choice->zeros_left = choice->data = 0;
    for (size_t page = 0; page < survey->count; page++) {
        if (survey->pages[page] & PAGE_DATA) {
            gap++;
            choice->data++;
        } else if (survey->pages[page] & PAGE_USED) {
            if (!stretch.zeros || gap > gap_max) {
                offer(choice, stretch, survey->fewest_zeros);
                stretch = (struct stretch){.from = page};
            }
            stretch.to = page + 1;
            stretch.zeros++;
            gap = 0;
        }
    }
    offer(choice, stretch, survey->fewest_zeros);
}

/* Every fork pays for the data within a stretch, so the gaps widen only while memory demands it. */
static void mark_stretches(const struct survey *survey)
{
    struct choice choice;
    size_t gap_max = 0;
    do {
        choose(&choice, survey, gap_max);
        gap_max = 2 * gap_max + 1;
    } while (choice.zeros_left > choice.data / 2 + WRITTEN_ZEROS / survey->page_size);
    for (size_t i = 0; i < choice.count; i++)
        for (size_t page = choice.stretches[i].from; page < choice.stretches[i].to; page++)
            survey->pages[page] |= PAGE_STAYS;
}

void heap_survey_blocks(uint8_t *pages, size_t count, size_t fewest_zeros)
{
    struct survey survey = {pages, count, heap_os_page_size(), fewest_zeros / heap_os_page_size()};
    memset(pages, PAGE_SPECIAL | PAGE_STAYS, count);
    heap_mappings_visit(mark_mapping, &survey);
    mark_guards(&survey);
    mark_contents(&survey);
    mark_stretches(&survey);
}

void heap_survey_descriptors(uint8_t *pages, size_t count)
{
    size_t size = heap_os_page_size();
    for (size_t page = 0; page < count; page++)
        pages[page] =
            is_zeros(heap.chunk_area.start + page * size, size) ? 0 : PAGE_USED | PAGE_DATA;
}
