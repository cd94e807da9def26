#include "ipc/frame.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint32_t check_of(const struct frame *frame, const char *payload)
{
    uint64_t fields = (uint64_t)frame->number << 32 | (uint64_t)frame->cost << 3 | frame->kind;
    uint64_t hash = frame->size < FRAME_LARGE ? XXH3_64bits(payload, frame->size) : frame->size;
    return (uint32_t)((hash ^ fields) * 0x9e3779b97f4a7c15 >> 32);
}

void frame_seal(struct frame *frame, const char *payload)
{
    frame->check = check_of(frame, payload);
}

bool frame_is_intact(const struct frame *frame, const char *payload)
{
    return frame->check == check_of(frame, payload);
}

enum resp_result frame_peek(const struct buffer *inbox, size_t max_size, struct frame *frame)
{
    if (buffer_size(inbox) < sizeof *frame)
        return RESP_PARTIAL;
    const char *bytes = inbox->data + inbox->start;
    memcpy(frame, bytes, sizeof *frame);
    if (!frame->size || frame->size > max_size)
        return RESP_INVALID;
    if (buffer_size(inbox) - sizeof *frame < frame->size)
        return RESP_PARTIAL;
    return frame_is_intact(frame, bytes + sizeof *frame) ? RESP_COMPLETE : RESP_INVALID;
}
