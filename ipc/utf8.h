/* Cuts UTF-8 text between characters. A client that decodes an error, or a journal that shows a
 * line of the log, takes the whole of it for binary data if one character is broken. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Returns `size`, less the bytes of a last character that is not complete within it. */
static inline size_t utf8_whole_size(const char *text, size_t size)
{
    for (size_t back = 1; back <= 3 && back <= size; back++) {
        unsigned char byte = (unsigned char)text[size - back];
        size_t length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
        if ((byte & 0xc0) != 0x80)
            return length > back ? size - back : size;
    }
    return size;
}

/* How many of the `size` bytes to keep, if there is room for `most`. */
static inline size_t utf8_fit(const char *text, size_t size, size_t most)
{
    return size <= most ? size : utf8_whole_size(text, most);
}

/* vsnprintf, which cuts what does not fit between two characters. */
__attribute__((format(printf, 3, 0))) static inline void
utf8_format(char *text, size_t size, const char *format, va_list arguments)
{
    if (vsnprintf(text, size, format, arguments) >= (int)size)
        text[utf8_whole_size(text, size - 1)] = '\0';
}

/* The size of the byte order mark that the text begins with, or 0. */
static inline size_t utf8_mark_size(const char *text, size_t size)
{
    return size >= 3 && memcmp(text, "\ufeff", 3) == 0 ? 3 : 0;
}
