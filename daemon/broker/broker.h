/* The broker: one libev loop that owns the sockets, the queues and the deadlines.
 *
 * Watchers only record what has happened. The work is done once for each pass of the loop, in
 * broker.c's turn, which is what gathers jobs into batches. A job's way is:
 *
 *     client (read) -> admission -> pool (queue) -> dispatch -> batch -> request -> client (write)
 *
 * A pool outlives reloads. Each generation has a crew of children for it, and succession decides
 * which generation serves. */
#pragma once

#include "conf/conf.h"

#include <ev.h>

extern struct broker {
    const char *path;  /* of the ini file */
    struct conf *conf; /* the settings in force */
    double now;        /* monotonic; libev's own time jumps with the wall clock */
    double began;
    bool stopping;
    int exit_status;
} broker;

/* Once it is ready it writes a byte to `ready_fd`, unless that is -1. Returns the exit status. */
int broker_main(const char *path, int ready_fd);

/* Drains, and then leaves the loop. */
void broker_stop(void);

/* Asks for another turn before the loop sleeps. */
void broker_hurry(void);

/* Has `timer` fire after `delay` seconds, unless it is set to fire sooner. */
void broker_wake_within(ev_timer *timer, double delay);

/* The callback of a timer whose only purpose is the turn that follows it. */
void broker_wake(struct ev_loop *loop, ev_timer *timer, int events);
