#include "daemon/broker/life/broker.h"

#include "allocator/heap.h"
#include "daemon/broker/account.h"
#include "daemon/broker/front/control_session.h"
#include "daemon/broker/front/listener.h"
#include "daemon/broker/life/health.h"
#include "daemon/broker/life/log_queue.h"
#include "daemon/broker/life/metrics_site.h"
#include "daemon/broker/life/notify.h"
#include "daemon/broker/life/output.h"
#include "daemon/broker/life/pool.h"
#include "daemon/broker/life/reaper.h"
#include "daemon/broker/life/reload.h"
#include "daemon/broker/life/sockets.h"
#include "daemon/broker/life/status.h"
#include "daemon/broker/workers/handover.h"
#include "daemon/broker/workers/keep_failed.h"
#include "daemon/util/launch.h"
#include "daemon/util/signals.h"

#include <signal.h>
#include <sys/prctl.h>

static int exit_status;

/* Drains, and then leaves the loop. */
static void stop(void)
{
    if (reload.state == RELOAD_STOPPING)
        return;
    log_print(LOG_INFO, "stopping");
    notify_stopping();
    listener_close_pools();
    pool_close_all();
    reload_stop();
    events_hurry();
}

/* Whether the broker waits for no worker, master or client. */
static bool is_at_rest(void)
{
    return worker_all_are_idle() && !account_total && reload.state == RELOAD_IDLE &&
           reload.serving && TAILQ_FIRST(&generations) == reload.serving &&
           !TAILQ_NEXT(reload.serving, in_all);
}

/* Jobs go out before replies are written, so that workers run while the broker writes. The replies
 * to quick jobs go out in the same pass, so that their clients run while the broker reads. */
static void pass(void)
{
    handover_collect_all();
    connection_admit_all();
    reload_tend();
    if (reload_has_given_up()) {
        exit_status = 1;
        stop();
    }
    pool_tend_all(reload_is_hopeful());
    connection_flush_all();
    if (handover_spin()) {
        events_read_clock();
        handover_collect_all();
        connection_flush_all();
        events_hurry();
    } else {
        handover_await_all();
    }
    if (is_at_rest())
        events_rest();
    if (reload.state == RELOAD_STOPPING && TAILQ_EMPTY(&generations) && TAILQ_EMPTY(&pools) &&
        !reaper_has_strays())
        ev_break(EV_DEFAULT_UC, EVBREAK_ALL);
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    if (watcher->signum == SIGHUP)
        reload_request();
    else if (watcher->signum == SIGINT && reload.state == RELOAD_STOPPING)
        pool_hurry_all();
    else
        stop();
}

static void handle_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    static ev_signal signals[sizeof numbers / sizeof *numbers];
    /* A log that has lost its reader, or has reached the limit on a file's size, loses lines. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        ev_signal_init(&signals[i], on_signal, numbers[i]);
        ev_signal_start(EV_DEFAULT_UC, &signals[i]);
    }
    signals_unblock_all();
}

int broker_main(const char *path, int ready_fd)
{
    static const struct control_actions actions = {status_as_json, health_find_fault,
                                                   health_explain, reload_request, stop};
    /* It holds every client's bytes, which no worker may read. */
    prctl(PR_SET_DUMPABLE, 0);
    /* After a burst, a few small blocks would each keep a whole huge page. */
    heap_use_huge_pages(false);
    if (!events_init(pass, handover_unawait_all)) {
        log_print(LOG_ERR, "cannot start the event loop");
        return 1;
    }
    handle_signals();
    log_queue_start();
    status_init();
    launch_raise_descriptor_limit();
    reaper_init();
    notify_init(ready_fd);

    if (sockets_init(control_session_init(&actions), metrics_site_init()) && reload_begin(path))
        ev_run(EV_DEFAULT_UC, 0);
    else
        exit_status = 1;

    keep_failed_finish();
    output_flush();
    sockets_close();
    log_queue_finish();
    return exit_status;
}
