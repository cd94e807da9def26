/* A growing queue of bytes: append at the end, consume from the start. All zeros is an empty
 * buffer. Running out of memory aborts, except in the functions whose names say "try". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* start <= end <= capacity; the content is data[start, end) */
struct buffer {
    char *data;
    size_t start, end, capacity;
};

/* A buffer with more capacity than this is worth freeing, but not before it has been idle for
 * BUFFER_KEEP_MS: growing it again would cost more than filling it. */
enum { BUFFER_LARGE = 16 << 10, BUFFER_KEEP_MS = 100 };

/* Returns `memory`, the result of an allocation, unless it is NULL. */
void *buffer_must(void *memory) __attribute__((returns_nonnull));

bool buffer_try_grow(struct buffer *buffer, size_t room);
void buffer_grow(struct buffer *buffer, size_t room);
void buffer_free(struct buffer *buffer);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline char *buffer_bytes(const struct buffer *buffer)
{
    return buffer->data ? buffer->data + buffer->start : NULL;
}

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

static inline bool buffer_is_large(const struct buffer *buffer)
{
    return buffer->capacity > BUFFER_LARGE;
}

/* Makes room for `room` more bytes and returns where they go; buffer_commit adds them. It may move
 * the content. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (buffer->capacity - buffer->end <= room)
        buffer_grow(buffer, room);
    return buffer->data + buffer->end;
}

/* The same, but NULL when memory has run out, which leaves the content as it was. */
static inline char *buffer_try_reserve(struct buffer *buffer, size_t room)
{
    if (buffer->capacity - buffer->end <= room && !buffer_try_grow(buffer, room))
        return NULL;
    return buffer->data + buffer->end;
}

static inline void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->end += size;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->end += size;
}

static inline bool buffer_try_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (!size)
        return true;
    char *space = buffer_try_reserve(buffer, size);
    if (!space)
        return false;
    memcpy(space, bytes, size);
    buffer->end += size;
    return true;
}

static inline void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->start += size;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

/* Keeps the first `size` bytes. */
static inline void buffer_truncate(struct buffer *buffer, size_t size)
{
    buffer->end = buffer->start + size;
}
