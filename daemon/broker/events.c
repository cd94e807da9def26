#include "daemon/broker/events.h"

#include "daemon/util/clock.h"

/* Unless it rests, the loop never sleeps for longer than the first, so a gap as long as the second
 * was a pause. */
#define HEARTBEAT_SECONDS 0.5
#define PAUSE_SECONDS 1.0

double events_now;

static void (*run_pass)(void), (*run_awake)(void);
static double paused_seconds;
static bool is_hurried, is_resting;
static ev_idle hurry;
static ev_timer heartbeat;

void events_read_clock(void)
{
    double now = clock_seconds() - paused_seconds;
    if (now - events_now >= PAUSE_SECONDS && !is_resting)
        paused_seconds += now - events_now;
    else
        events_now = now;
}

static void on_idle(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

static void before_sleep(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)watcher, (void)events;
    is_hurried = false;
    events_read_clock();
    run_pass();
    if (is_hurried)
        ev_idle_start(loop, &hurry);
    else
        ev_idle_stop(loop, &hurry);
    if (is_resting && !is_hurried)
        ev_timer_stop(loop, &heartbeat);
    else if (!ev_is_active(&heartbeat))
        ev_timer_again(loop, &heartbeat);
}

static void after_sleep(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    events_read_clock();
    is_resting = false;
    run_awake();
}

bool events_init(void (*pass)(void), void (*awake)(void))
{
    static ev_prepare prepare;
    static ev_check check;
    struct ev_loop *loop = ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_NOTIMERFD);
    if (!loop)
        return false;
    run_pass = pass;
    run_awake = awake;
    events_now = clock_seconds();
    ev_idle_init(&hurry, on_idle);
    ev_prepare_init(&prepare, before_sleep);
    ev_prepare_start(loop, &prepare);
    ev_check_init(&check, after_sleep);
    ev_set_priority(&check, EV_MAXPRI);
    ev_check_start(loop, &check);
    ev_timer_init(&heartbeat, events_wake, HEARTBEAT_SECONDS, HEARTBEAT_SECONDS);
    return true;
}

void events_hurry(void)
{
    is_hurried = true;
}

void events_rest(void)
{
    is_resting = true;
}

void events_wake_within(ev_timer *timer, double delay)
{
    if (ev_is_active(timer) && ev_timer_remaining(EV_DEFAULT_UC, timer) <= delay)
        return;
    ev_timer_stop(EV_DEFAULT_UC, timer);
    ev_timer_set(timer, delay, 0);
    ev_timer_start(EV_DEFAULT_UC, timer);
}

void events_wake(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}
