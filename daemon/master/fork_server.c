#include "daemon/master/fork_server.h"

#include "allocator/heap.h"
#include "daemon/crash/report.h"
#include "daemon/master/forking.h"
#include "daemon/master/renewal.h"
#include "daemon/util/clock.h"
#include "daemon/util/lineage.h"
#include "daemon/util/pidfd_calls.h"
#include "daemon/util/process.h"
#include "daemon/util/signals.h"
#include "daemon/worker/scratch.h"
#include "daemon/worker/worker.h"
#include "ipc/array.h"
#include "ipc/message.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SWEEP_DELAY_MS = 10 };

struct forked_worker {
    pid_t pid;
    uint64_t number; /* the broker's number for it */
};

struct server {
    const struct conf *conf;
    pid_t pid;
    int signals;
    struct forked_worker *workers;
    size_t count, capacity;
    uint64_t sweep_ns; /* when to look for strays; 0 when nobody has died since the last look */
};

static const enum heap_rekey policies[] = {
    [CONF_REKEY_LAZY] = HEAP_REKEY_LAZY,
    [CONF_REKEY_EAGER] = HEAP_REKEY_EAGER,
    [CONF_REKEY_OPT_OUT] = HEAP_REKEY_OPT_OUT,
};

static void remember(struct server *server, struct forked_worker worker)
{
    server->workers = buffer_must(
        array_make_room(server->workers, &server->capacity, server->count, sizeof worker));
    server->workers[server->count++] = worker;
}

static struct forked_worker *find(const struct server *server, pid_t pid)
{
    for (size_t i = 0; i < server->count; i++)
        if (server->workers[i].pid == pid)
            return &server->workers[i];
    return NULL;
}

/* Returns the worker's pid, or -1 with errno set. */
static pid_t fork_worker(struct server *server, const struct conf_pool *pool, const int *fds)
{
    if (fds[1] < 0) {
        errno = EMFILE;
        return -1;
    }
    struct worker_heritage heritage = {.conf = server->conf,
                                       .pool = pool,
                                       .master = server->pid,
                                       .socket = fds[0],
                                       .channel = fds[1],
                                       .before_fork_ns = clock_ns()};
    pid_t pid = forking_fork(policies[pool->rekey], renewal_apply_all, &heritage.is_renewed);
    if (pid == 0) {
        close(server->signals);
        worker_main(&heritage);
    }
    return pid;
}

/* False when the broker has gone. */
static bool serve_request(struct server *server)
{
    struct message_received request;
    int fds[MESSAGE_FDS];
    if (message_receive(PROCESS_SOCKET_FD, &request, fds) != MESSAGE_OK ||
        request.message.type != MESSAGE_SPAWN ||
        request.message.spawn.pool >= server->conf->pool_count)
        return false;

    struct message reply = {.type = MESSAGE_FORKED, .forked.worker = request.message.spawn.worker};
    pid_t pid = fork_worker(server, &server->conf->pools[request.message.spawn.pool], fds);
    if (pid < 0) {
        reply.forked.error = (uint64_t)errno;
    } else {
        reply.forked.pid = (uint64_t)pid;
        remember(server, (struct forked_worker){pid, reply.forked.worker});
    }
    message_close_fds(fds);
    /* Only the parent can open a pidfd with no risk that the number has passed to another. */
    int pidfd[MESSAGE_FDS] = {pid > 0 ? pidfd_calls_open(pid) : -1, -1};
    if (!message_send(PROCESS_SOCKET_FD, reply, NULL, pidfd))
        message_send(PROCESS_SOCKET_FD, reply, NULL, NULL);
    message_close_fds(pidfd);
    return true;
}

static void reap(struct server *server)
{
    struct signalfd_siginfo signal;
    if (read(server->signals, &signal, sizeof signal) < 0)
        return;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (!server->sweep_ns)
            server->sweep_ns = clock_ns() + SWEEP_DELAY_MS * 1000000;
        struct forked_worker *worker = find(server, pid);
        if (!worker)
            continue;
        /* A group keeps its number from reuse for as long as it has members. */
        kill(-pid, SIGKILL);
        struct message message = {.type = MESSAGE_EXITED,
                                  .exited = {worker->number, (uint64_t)status}};
        message_send(PROCESS_SOCKET_FD, message, NULL, NULL);
        *worker = server->workers[--server->count];
        scratch_remove(pid);
    }
}

/* A stray is what a dead worker has left. */
static void kill_if_stray(pid_t pid, void *context)
{
    const struct server *server = context;
    if (find(server, pid) || getpgid(pid) == getpgrp() || find(server, getpgid(pid)))
        return;
    struct lineage lineage = lineage_of(pid);
    if (lineage.role != LINEAGE_BUILD && !find(server, lineage.founder))
        process_kill(pid);
}

static int watch_children(void)
{
    signal(SIGCHLD, SIG_DFL);
    sigset_t set = signals_mask_one(SIG_BLOCK, SIGCHLD);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        report_fatal("the master cannot watch its children");
    return fd;
}

void fork_server_run(const struct conf *conf)
{
    struct server server = {.conf = conf, .pid = getpid(), .signals = watch_children()};
    /* From here on the master has to outlive the broker by a moment, to end what jobs started. The
     * closed socket tells it, even if it was stopped. Its group is then orphaned, which brings a
     * stopped process SIGHUP as well. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    signals_mask_one(SIG_BLOCK, SIGHUP);

    for (;;) {
        struct pollfd watched[] = {{PROCESS_SOCKET_FD, POLLIN, 0}, {server.signals, POLLIN, 0}};
        poll(watched, 2, server.sweep_ns ? SWEEP_DELAY_MS : -1);
        if (watched[0].revents && !serve_request(&server))
            break;
        if (watched[1].revents)
            reap(&server);
        if (server.sweep_ns && clock_ns() >= server.sweep_ns) {
            server.sweep_ns = 0;
            process_each_child(server.pid, kill_if_stray, &server);
        }
    }
    process_end_children();
    _exit(0);
}
