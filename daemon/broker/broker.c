#include "daemon/broker/broker.h"

#include "allocator/heap.h"
#include "daemon/broker/batch.h"
#include "daemon/broker/client.h"
#include "daemon/broker/control.h"
#include "daemon/broker/libsystemd.h"
#include "daemon/broker/listener.h"
#include "daemon/broker/log_queue.h"
#include "daemon/broker/notify.h"
#include "daemon/broker/output.h"
#include "daemon/broker/pool.h"
#include "daemon/broker/spawn.h"
#include "daemon/broker/succession.h"
#include "daemon/util/clock.h"
#include "daemon/util/log.h"

#include <signal.h>
#include <sys/prctl.h>

struct broker broker;

static ev_idle hurry;

void broker_hurry(void)
{
    ev_idle_start(EV_DEFAULT_UC, &hurry);
}

void broker_wake_within(ev_timer *timer, double delay)
{
    if (ev_is_active(timer) && ev_timer_remaining(EV_DEFAULT_UC, timer) <= delay)
        return;
    ev_timer_stop(EV_DEFAULT_UC, timer);
    ev_timer_set(timer, delay, 0);
    ev_timer_start(EV_DEFAULT_UC, timer);
}

void broker_wake(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}

static void on_idle(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

/* Jobs go out before replies are written, so that workers run while the broker writes. */
static void turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)watcher, (void)events;
    ev_idle_stop(loop, &hurry);
    broker.now = clock_seconds();
    batch_collect_all();
    client_admit_all();
    succession_tend();
    pool_tend_all();
    client_flush_all();
    batch_await_all();
    if (broker.stopping && succession_is_over() && pool_none_left())
        ev_break(loop, EVBREAK_ALL);
}

static void on_awake(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    broker.now = clock_seconds();
    batch_unawait_all();
}

void broker_stop(void)
{
    if (broker.stopping)
        return;
    broker.stopping = true;
    log_print(LOG_INFO, "stopping");
    notify_stopping();
    listener_close_pools();
    pool_close_all();
    succession_stop();
    broker_hurry();
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    if (watcher->signum == SIGHUP)
        succession_reload(NULL);
    else if (watcher->signum == SIGINT && broker.stopping)
        pool_abort_all();
    else
        broker_stop();
}

static void start_watchers(struct ev_loop *loop)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    static ev_signal signals[sizeof numbers / sizeof *numbers];
    static ev_prepare before_sleep;
    static ev_check after_sleep;
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        ev_signal_init(&signals[i], on_signal, numbers[i]);
        ev_signal_start(loop, &signals[i]);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    ev_idle_init(&hurry, on_idle);
    ev_prepare_init(&before_sleep, turn);
    ev_prepare_start(loop, &before_sleep);
    ev_check_init(&after_sleep, on_awake);
    ev_set_priority(&after_sleep, EV_MAXPRI);
    ev_check_start(loop, &after_sleep);
}

int broker_main(const char *path, int ready_fd)
{
    broker.path = path;
    broker.began = broker.now = clock_seconds();
    /* It holds every client's bytes, which no worker may read. */
    prctl(PR_SET_DUMPABLE, 0);
    /* After a burst, a few small blocks would each keep a whole huge page. */
    heap_use_huge_pages(false);
    if (!libsystemd_load())
        return 1;
    struct ev_loop *loop = ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_NOTIMERFD);
    if (!loop) {
        log_print(LOG_ERR, "cannot start the event loop");
        return 1;
    }
    start_watchers(loop);
    log_queue_start();
    spawn_init();
    notify_init(ready_fd);

    if (listener_init() && succession_begin())
        ev_run(loop, 0);
    else
        broker.exit_status = 1;

    output_flush();
    control_unlink();
    listener_close_all();
    log_queue_finish();
    return broker.exit_status;
}
