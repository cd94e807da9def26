#include "daemon/broker/front/spares.h"

#include "daemon/broker/account.h"
#include "daemon/broker/events.h"
#include "daemon/broker/in_force.h"

#include <malloc.h>

#define KEEP_SECONDS (BUFFER_KEEP_MS / 1e3)
#define TRIM_SECONDS 1.0

enum { MAX_SPARES = 32 };

/* The newest, which is likeliest to be in the cache, comes last. */
static struct spare {
    struct buffer buffer;
    double since;
} spares[MAX_SPARES];
static size_t spare_count, spare_bytes;

static struct buffer take_out(size_t index)
{
    struct buffer buffer = spares[index].buffer;
    memmove(&spares[index], &spares[index + 1], (--spare_count - index) * sizeof *spares);
    spare_bytes -= buffer.capacity;
    return buffer;
}

static void on_trim(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    malloc_trim(0);
}

/* The heap keeps some free memory for good, unless it is asked to give that back. */
static void free_large(struct buffer buffer)
{
    static ev_timer trim = {.cb = on_trim};
    events_wake_within(&trim, TRIM_SECONDS);
    buffer_free(&buffer);
}

static void on_expiry(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    while (spare_count && events_now - spares[0].since >= KEEP_SECONDS)
        free_large(take_out(0));
    if (spare_count)
        events_wake_within(watcher, KEEP_SECONDS);
}

void spares_free_all(void)
{
    while (spare_count)
        free_large(take_out(0));
}

void spares_release(struct buffer *buffer)
{
    static ev_timer expiry = {.cb = on_expiry};
    if (!buffer_is_large(buffer)) {
        buffer_free(buffer);
        return;
    }
    if (spare_count == MAX_SPARES)
        free_large(take_out(0));
    spares[spare_count++] = (struct spare){{buffer->data, 0, 0, buffer->capacity}, events_now};
    spare_bytes += buffer->capacity;
    *buffer = (struct buffer){0};
    while (spare_count && account_total + spare_bytes > in_force->max_total_buffer)
        free_large(take_out(0));
    events_wake_within(&expiry, KEEP_SECONDS);
}

bool spares_take(struct buffer *buffer, size_t size)
{
    for (size_t i = spare_count; i--;)
        if (spares_is_snug(spares[i].buffer.capacity, size)) {
            *buffer = take_out(i);
            return true;
        }
    return false;
}

char *spares_reserve(struct buffer *buffer, size_t room)
{
    size_t size = buffer_size(buffer);
    struct buffer larger;
    if (buffer->capacity <= size + room && size + room > BUFFER_LARGE &&
        spares_take(&larger, size + (room > size ? room : size))) {
        buffer_append(&larger, buffer_bytes(buffer), size);
        spares_release(buffer);
        *buffer = larger;
    }
    /* Requests and replies of about one size can then use each other's buffers. */
    if (!buffer->data && room > BUFFER_LARGE)
        room += room / 16;
    char *space = buffer_try_reserve(buffer, room);
    if (space || !spare_count)
        return space;
    spares_free_all();
    return buffer_try_reserve(buffer, room);
}

void spares_shrink_if_unused(struct buffer *buffer, double *used_at)
{
    struct buffer small = {0};
    if (!spares_is_mostly_empty(buffer)) {
        *used_at = events_now;
    } else if (events_now - *used_at >= KEEP_SECONDS &&
               buffer_try_append(&small, buffer_bytes(buffer), buffer_size(buffer))) {
        free_large(*buffer);
        *buffer = small;
    }
}
