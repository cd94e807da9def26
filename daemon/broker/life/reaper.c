#include "daemon/broker/life/reaper.h"

#include "daemon/broker/life/generation.h"
#include "daemon/util/clock.h"
#include "daemon/util/process.h"

#include <sys/prctl.h>
#include <unistd.h>

/* A sweep lists all children. One for each of a master's dying workers would take quadratic time,
 * so one sweep serves for all the deaths in a while, and leaves the loop this much more time. */
enum { REST_FACTOR = 4 };

/* Children from before exec, such as a shell's process substitution, are none of the daemon's. */
static struct buffer foreigners;
static size_t strays;
static ev_timer sweep;
static double sweep_seconds;

static void add_foreigner(pid_t pid, void *context)
{
    (void)context;
    buffer_append(&foreigners, &pid, sizeof pid);
}

static void kill_if_stray(pid_t pid, void *context)
{
    (void)context;
    if (generation_of_master(pid))
        return;
    for (size_t at = 0; at < buffer_size(&foreigners); at += sizeof pid)
        if (memcmp(foreigners.data + at, &pid, sizeof pid) == 0)
            return;
    process_kill(pid);
    strays++;
}

static void on_sweep(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    double began = clock_seconds();
    strays = 0;
    process_each_child(getpid(), kill_if_stray, NULL);
    sweep_seconds = clock_seconds() - began;
}

static void on_child(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)loop, (void)events;
    struct generation *generation = generation_of_master(watcher->rpid);
    if (generation)
        generation_reaped(generation, watcher->rstatus);
    events_wake_within(&sweep, REST_FACTOR * sweep_seconds);
}

bool reaper_has_strays(void)
{
    return strays || ev_is_active(&sweep);
}

void reaper_init(void)
{
    static ev_child watcher;
    ev_child_init(&watcher, on_child, 0, 0);
    ev_child_start(EV_DEFAULT_UC, &watcher);
    ev_init(&sweep, on_sweep);
    process_each_child(getpid(), add_foreigner, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}
