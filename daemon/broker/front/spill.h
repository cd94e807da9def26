/* Unlinked files for bodies that are too large to keep in memory, and the limit on all of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is one that has no file yet. */
struct spill {
    int fd;
    uint64_t size;
    uint64_t allocated; /* at least `size`, and what the limit on all files counts */
};

/* The bytes in all of them. */
uint64_t spill_total(void);

/* How much of one body stays in memory. It is less while the broker holds much for others. */
size_t spill_threshold(void);

/* Whether an upload that is to have this length may stay in memory even past the threshold. */
bool spill_can_be_spared(uint64_t length);

/* Whether `size` more bytes fit within max_total_spill, and files can be written at all. The second
 * also holds a response's file to max_spill. */
bool spill_fits(const struct spill *spill, size_t size);
bool spill_has_room(const struct spill *spill, size_t size);

/* Says that the file should grow to `length`. One that is already large then gets its next blocks
 * ahead of time, which makes writing them cheaper. */
void spill_expect(struct spill *spill, uint64_t length);

/* False if it has failed, which leaves the content as it was. */
bool spill_append(struct spill *spill, const char *bytes, size_t size);

void spill_close(struct spill *spill);
