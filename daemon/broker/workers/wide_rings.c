#include "daemon/broker/workers/wide_rings.h"

#include "daemon/broker/account.h"
#include "daemon/broker/in_force.h"

#define KEEP_SECONDS (BUFFER_KEEP_MS / 1e3)

static size_t total; /* the sum of what all channels' rings count for */

static size_t counted(size_t ring_size)
{
    return ring_size > CHANNEL_RING_SIZE ? 2 * ring_size : 0;
}

static bool is_affordable(const struct channel *channel, size_t ring_size)
{
    size_t sum = total - counted(channel->ring_size) + counted(ring_size);
    return sum <= in_force->max_total_buffer / 4 &&
           sum + account_total <= in_force->max_total_buffer;
}

void wide_rings_fit(struct wide_rings *rings)
{
    struct channel *channel = rings->channel;
    if (events_now - rings->needed_at >= KEEP_SECONDS)
        rings->needed = 0;
    uint32_t before = channel->ring_size, size = CHANNEL_RING_SIZE;
    while (size < rings->needed)
        size *= 2;
    if (!is_affordable(channel, size))
        size = CHANNEL_RING_SIZE;
    if (size == before || !channel_resize(channel, size))
        return;
    total += counted(size) - counted(before);
    events_wake_within(&rings->timer, KEEP_SECONDS);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct wide_rings *rings = timer->data;
    if (!counted(rings->channel->ring_size))
        return;
    events_wake_within(timer, KEEP_SECONDS);
    if (rings->is_idle(rings))
        wide_rings_fit(rings);
}

void wide_rings_init(struct wide_rings *rings, struct channel *channel,
                     bool (*is_idle)(struct wide_rings *rings))
{
    *rings = (struct wide_rings){.channel = channel, .is_idle = is_idle};
    ev_init(&rings->timer, on_timer);
    rings->timer.data = rings;
}

void wide_rings_stop(struct wide_rings *rings)
{
    if (!rings->channel || !rings->channel->shared)
        return;
    /* A timer that has just fired is pending, and no longer active. */
    if (ev_is_active(&rings->timer) || ev_is_pending(&rings->timer))
        ev_timer_stop(EV_DEFAULT_UC, &rings->timer);
    total -= counted(rings->channel->ring_size);
}

void wide_rings_note(struct wide_rings *rings, size_t size)
{
    if (size <= CHANNEL_RING_SIZE || size > CHANNEL_WIDEST_RING)
        return;
    if (size > rings->needed)
        rings->needed = size;
    rings->needed_at = events_now;
}
