#include "daemon/broker/allowance.h"

#include <malloc.h>

enum {
    SMALL = 16 << 10, /* what a client may buffer even past max_total_buffer */
    CHOKE_SIZE = 4 << 20,
};

#define TRIM_SECONDS 1.0

static size_t buffered;

size_t allowance_total(void)
{
    return buffered;
}

static bool is_past_total(size_t bytes)
{
    return bytes > SMALL && buffered >= broker.conf->max_total_buffer;
}

bool allowance_is_choked(const struct client *client, size_t more)
{
    size_t unread = buffer_size(&client->out) + more;
    return unread >= CHOKE_SIZE || unread >= broker.conf->max_client_buffer / 2 ||
           is_past_total(unread);
}

bool allowance_is_flooded(const struct client *client)
{
    size_t unread = buffer_size(&client->out) + client->held;
    return unread >= broker.conf->max_client_buffer || is_past_total(unread);
}

const char *allowance_limit_reached(const struct client *client)
{
    if (client->accounted >= broker.conf->max_client_buffer)
        return "ERR this connection buffers more than max_client_buffer, so its later jobs were "
               "not run; read replies while sending";
    if (is_past_total(client->accounted))
        return "OVERLOADED all connections together buffer more than max_total_buffer, so this "
               "one's later jobs were not run";
    return NULL;
}

static void on_trim(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    malloc_trim(0);
}

/* The heap keeps some free memory for good, unless it is asked to give that back. */
static void release(struct buffer *buffer)
{
    static ev_timer trim;
    if (!ev_cb(&trim))
        ev_init(&trim, on_trim);
    if (buffer_is_large(buffer))
        broker_wake_within(&trim, TRIM_SECONDS);
    buffer_free(buffer);
}

static bool is_mostly_empty(const struct buffer *buffer)
{
    return buffer_is_large(buffer) && buffer_size(buffer) < buffer->capacity / 8;
}

/* The limits count what a buffer holds, so one that stays mostly empty has to shrink. */
static void shrink_if_unused(struct buffer *buffer, double *used_at)
{
    if (!is_mostly_empty(buffer)) {
        *used_at = broker.now;
    } else if (broker.now - *used_at >= BUFFER_KEEP_MS / 1e3) {
        struct buffer small = {0};
        buffer_append(&small, buffer_bytes(buffer), buffer_size(buffer));
        release(buffer);
        *buffer = small;
    }
}

void allowance_shrink(struct client *client)
{
    shrink_if_unused(&client->in, &client->in_used_at);
    shrink_if_unused(&client->out, &client->out_used_at);
}

bool allowance_count(struct client *client)
{
    buffered -= client->accounted;
    client->accounted = buffer_size(&client->in) + buffer_size(&client->out) + client->held;
    buffered += client->accounted;
    return is_mostly_empty(&client->in) || is_mostly_empty(&client->out);
}

void allowance_release(struct client *client)
{
    buffered -= client->accounted;
    release(&client->in);
    release(&client->out);
}
