/* The escapes in the path of a URL. */
#pragma once

#include "ipc/digits.h"

/* Writes no more bytes than it reads, and returns their end. A percent sign that starts no escape
 * stands for itself. */
static inline char *percent_decode(char *out, const char *at, const char *end)
{
    for (; at < end; at++) {
        int high = *at == '%' && end - at > 2 ? digits_hex(at[1]) : -1;
        int low = high < 0 ? -1 : digits_hex(at[2]);
        *out++ = (char)(low < 0 ? *at : 16 * high + low);
        at += low < 0 ? 0 : 2;
    }
    return out;
}
