/* Large buffers that have just been used, kept for a moment for the next large request or reply.
 * Fresh memory costs a page fault for each page, which is more than filling it does. Spares are
 * kept only while they fit within max_total_buffer. */
#pragma once

#include "ipc/buffer.h"

/* Whether so much capacity is in proportion to `size`, which is what the limits count. */
static inline bool spares_is_snug(size_t capacity, size_t size)
{
    return capacity > size && capacity / 2 <= size + size / 8;
}

/* Gives a buffer that has no memory a spare for `size` bytes, if there is one. */
bool spares_take(struct buffer *buffer, size_t size);

/* As buffer_try_reserve. */
char *spares_reserve(struct buffer *buffer, size_t room);

/* Frees a buffer of any size, or keeps it as a spare. */
void spares_release(struct buffer *buffer);

/* The limits count what a buffer holds, so one that stays mostly empty has to shrink. Call it
 * before the buffer is consumed; `used_at` is its to keep. */
void spares_shrink_if_unused(struct buffer *buffer, double *used_at);

static inline bool spares_is_mostly_empty(const struct buffer *buffer)
{
    return buffer_is_large(buffer) && buffer_size(buffer) < buffer->capacity / 8;
}

void spares_free_all(void);
