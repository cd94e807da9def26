#include "allocator/fault.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "allocator/layout.h"

enum pointer_kind { FREED, INTERIOR, FOREIGN };

static const char *const misuses[][3] = {
    [USE_FREE] = {"double free of", "free of the interior pointer", "free of the foreign pointer"},
    [USE_REALLOC] = {"realloc of the freed block", "realloc of the interior pointer",
                     "realloc of the foreign pointer"},
    [USE_SIZE] = {"malloc_usable_size of the freed block",
                  "malloc_usable_size of the interior pointer",
                  "malloc_usable_size of the foreign pointer"},
};

static void (*reporter)(const char *line);

void heap_on_corruption(void (*report)(const char *line))
{
    reporter = report;
}

void heap_die(const char *what, const void *address)
{
    char line[160];
    char *end = stpcpy(stpcpy(line, "brood heap: "), what);
    if (address) {
        uintptr_t value = (uintptr_t)address;
        end = stpcpy(end, " 0x");
        for (int shift = (63 - __builtin_clzl(value)) & ~3; shift >= 0; shift -= 4)
            *end++ = "0123456789abcdef"[value >> shift & 15];
        *end = '\0';
    }
    if (reporter) {
        reporter(line);
    } else {
        *end++ = '\n';
        syscall(SYS_write, STDERR_FILENO, line, end - line);
    }
    abort();
}

static enum pointer_kind classify(size_t offset)
{
    if (offset / GRANULE >= atomic_load(&heap.granules))
        return FOREIGN;
    size_t unit = offset / UNIT;
    unsigned size_class = class_at(unit);
    if (is_small(size_class)) {
        const struct run *run = run_holding(unit);
        return (offset - run->unit * UNIT) % class_size(size_class) ? INTERIOR : FREED;
    }
    size_t first = unit;
    while (first > 0 && class_at(first) == CLASS_NONE)
        first--;
    if (class_at(first) == CLASS_LARGE && unit < first + run_at(first)->units)
        return INTERIOR;
    return offset % GRANULE ? FOREIGN : FREED;
}

void heap_die_of_pointer(enum heap_use use, const void *pointer)
{
    heap_die(misuses[use][classify(offset_of(pointer))], pointer);
}

static bool fits_another_slot(const struct link_key *key, const void *slot)
{
    uint64_t link = *(const link_word *)slot;
    unsigned size_class = class_at(offset_of(slot) / UNIT);
    size_t size = class_size(size_class);
    for (size_t unit = 0; unit < atomic_load(&heap.granules) * GRANULE / UNIT; unit++) {
        const struct run *run = run_at(unit);
        if (class_at(unit) != size_class || run->unit != unit)
            continue;
        for (size_t index = 0; index < run->capacity; index++) {
            const char *other = unit_start(unit) + index * size;
            if (other != slot && link_decode(key, other, link) <= run->capacity)
                return true;
        }
    }
    return false;
}

void heap_die_of_link(const struct link_key *key, const void *slot)
{
    heap_die(fits_another_slot(key, slot) ? "link copied from another slot into the free block"
                                          : "overwritten link in the free block",
             slot);
}
