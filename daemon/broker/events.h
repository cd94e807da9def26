/* The event loop, as every layer uses it: its clock, its timers, and the request for another pass.
 *
 * Watchers only record what has happened. The work is done once in each pass of the loop, just
 * before it would sleep, and that is what gathers jobs into batches. */
#pragma once

#include <ev.h>
#include <stdbool.h>

/* Seconds, on a monotonic clock that stands still while the broker is paused. A pause may have
 * stopped the masters and workers too, and must not count against their deadlines. A timer can
 * therefore fire early by this clock, so whoever acts on a deadline looks at the time first. */
extern double events_now;

/* Brings events_now up to date, as the loop does before each pass and after each sleep. */
void events_read_clock(void);

/* Makes the loop, which calls `pass` before each sleep and `awake` after it. False on failure. */
bool events_init(void (*pass)(void), void (*awake)(void));

/* Asks for another pass before the loop sleeps. */
void events_hurry(void);

/* Says that no deadline can blame anybody during the next sleep. The loop then does not wake up to
 * tell a pause from a sleep, and its clock counts the whole gap. */
void events_rest(void);

/* Has `timer` fire after `delay` seconds, unless it is set to fire sooner. */
void events_wake_within(ev_timer *timer, double delay);

/* The callback of a timer whose only purpose is the pass that follows it. */
void events_wake(struct ev_loop *loop, ev_timer *timer, int events);
