/* Size classes: every 16 bytes up to 256, then eight to each doubling up to 128 KiB. A size that is
 * a multiple of a power of two has a class whose size is a multiple of it too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GRANULE ((size_t)16)
#define LINEAR_MAX ((size_t)256)
#define SMALL_MAX ((size_t)128 << 10)

enum {
    CLASS_NONE = 0,
    CLASS_LINEAR_LAST = 16,
    CLASS_COUNT = 89,
    CLASS_LARGE = 127,
};

static inline bool is_small(unsigned size_class)
{
    return size_class != CLASS_NONE && size_class < CLASS_COUNT;
}

/* For 0 < size <= SMALL_MAX. Sizes below LINEAR_MAX take the same path, to spare a branch that
 * mixed sizes would mispredict. */
static inline unsigned class_of(size_t size)
{
    unsigned shift = (63 ^ (unsigned)__builtin_clzl((size - 1) | LINEAR_MAX / 2)) - 3;
    return (unsigned)((size - 1) >> shift) + 8 * shift - 31;
}

static inline size_t class_size(uint8_t size_class)
{
    if (size_class <= CLASS_LINEAR_LAST)
        return size_class * GRANULE;
    return (size_t)(9 + (size_class - 1) % 8) << ((size_class - 1) / 8 + 3);
}
