#include "ipc/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *buffer_must(void *memory)
{
    if (!memory) {
        fputs("brood: out of memory\n", stderr);
        abort();
    }
    return memory;
}

bool buffer_try_grow(struct buffer *buffer, size_t room)
{
    size_t size = buffer_size(buffer);
    /* Moving no more bytes than were consumed keeps a queue's cost linear. */
    if (buffer->start && buffer->start >= size) {
        memmove(buffer->data, buffer->data + buffer->start, size);
        buffer->start = 0;
        buffer->end = size;
        if (buffer->capacity - size > room)
            return true;
    }
    size_t needed = buffer->end + room + 1;
    size_t doubled = buffer->capacity ? 2 * buffer->capacity : 256;
    size_t capacity = needed > doubled ? needed : doubled;
    char *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_grow(struct buffer *buffer, size_t room)
{
    buffer_must(buffer_try_grow(buffer, room) ? buffer->data : NULL);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, size + 1), size + 1, format, arguments);
    va_end(arguments);
    buffer_commit(buffer, size);
}
