#include "daemon/broker/life/notify.h"

#include <math.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* brood's own time-outs bound a build and a drain, so systemd's are put off for as long as the loop
 * turns. */
#define EXTEND_EVERY_SECONDS 0.5
#define EXTEND_BY "EXTEND_TIMEOUT_USEC=30000000"

static ev_timer watchdog, extension;
static int ready_pipe;
static const struct generation *coming;

static void on_watchdog(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    sd_notifyf(false, "WATCHDOG=1");
}

static void on_extension(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    if (coming && coming->state == GENERATION_BUILDING)
        sd_notifyf(false, EXTEND_BY "\nSTATUS=Building generation %u: %s %.0f%%", coming->number,
                   coming->step, 100 * fmax(0, coming->progress));
    else if (coming)
        sd_notifyf(false, EXTEND_BY "\nSTATUS=Starting generation %u", coming->number);
    else
        sd_notifyf(false, EXTEND_BY);
}

void notify_init(int ready_fd)
{
    ready_pipe = ready_fd;
    uint64_t microseconds;
    ev_timer_init(&extension, on_extension, 0, EXTEND_EVERY_SECONDS);
    if (sd_watchdog_enabled(false, &microseconds) > 0) {
        ev_timer_init(&watchdog, on_watchdog, 0, (double)microseconds / 3e6);
        ev_timer_start(EV_DEFAULT_UC, &watchdog);
    }
}

void notify_building(const struct generation *generation)
{
    coming = generation;
    on_extension(EV_DEFAULT_UC, &extension, 0);
    ev_timer_again(EV_DEFAULT_UC, &extension);
}

void notify_reloading(void)
{
    sd_notifyf(false, "RELOADING=1");
    notify_building(NULL);
}

void notify_stopping(void)
{
    sd_notifyf(false, "STOPPING=1\nSTATUS=Draining");
    notify_building(NULL);
}

void notify_ready(unsigned generation, bool has_failed)
{
    coming = NULL;
    ev_timer_stop(EV_DEFAULT_UC, &extension);
    if (ready_pipe >= 0 && write(ready_pipe, "", 1) == 1)
        close(ready_pipe);
    ready_pipe = -1;
    if (generation)
        sd_notifyf(false, "READY=1\nSTATUS=Generation %u is serving%s", generation,
                   has_failed ? "; the last reload failed" : "");
    else
        sd_notifyf(false, "READY=1\nSTATUS=No generation is serving: the build failed");
}
