/* Reads numbers from text that has no NUL behind it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the text is from 1 to `most` decimal digits and nothing else. `most` is 19 or less. */
static inline bool digits_read(const char *text, size_t size, size_t most, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < size; i++) {
        if (text[i] < '0' || text[i] > '9')
            return false;
        *number = 10 * *number + (uint64_t)(text[i] - '0');
    }
    return size > 0 && size <= most;
}

/* The value of a hexadecimal digit in either letter case, or -1. */
static inline int digits_hex(char digit)
{
    unsigned letter = (unsigned)(digit | ' ') - 'a';
    return digit >= '0' && digit <= '9' ? digit - '0' : letter < 6 ? (int)letter + 10 : -1;
}
