/* Grows an array that comes from malloc. Its owner keeps the pointer, the count and the capacity,
 * which all begin as zero, and frees it. */
#pragma once

#include <stdlib.h>

/* Returns `items`, or a larger copy in its place, with room for one item behind the first `count`.
 * When memory has run out it returns NULL, and the array and its capacity are as they were. */
static inline void *array_make_room(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t larger = 2 * count + 16;
    items = reallocarray(items, larger, item_size);
    if (items)
        *capacity = larger;
    return items;
}
