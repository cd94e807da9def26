#include "daemon/broker/workers/worker.h"

#include "daemon/broker/invariant.h"
#include "daemon/broker/workers/worker_set.h"
#include "daemon/util/describe.h"
#include "daemon/util/job_name.h"
#include "daemon/util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MESSAGES_AT_ONCE = 256 };

static struct worker_list all_busy = TAILQ_HEAD_INITIALIZER(all_busy);
static size_t all_not_idle;

void worker_init_roster(struct roster *roster)
{
    *roster = (struct roster){0};
    TAILQ_INIT(&roster->all);
    for (int state = 0; state < WORKER_STATES; state++)
        TAILQ_INIT(&roster->in_state[state]);
}

void worker_check(const struct worker *worker)
{
    enum worker_state state = worker->state;
    batch_check(&worker->batch);
    INVARIANT(!worker->batch.count || state == WORKER_BUSY || state == WORKER_LOST);
    INVARIANT(worker->use == WORKER_SERVING ? state <= WORKER_BUSY : state != WORKER_IDLE);
    INVARIANT(!ev_is_active(&worker->socket) || (state != WORKER_LOST && state != WORKER_KILLED));
}

static void enter_state(struct worker *worker, enum worker_state state)
{
    struct roster *roster = &worker->set->roster;
    worker->state = state;
    worker->since = events_now;
    TAILQ_INSERT_TAIL(&roster->in_state[state], worker, in_state);
    roster->counts[state]++;
    all_not_idle += state != WORKER_IDLE;
    if (state == WORKER_BUSY)
        TAILQ_INSERT_TAIL(&all_busy, worker, in_all_busy);
}

static void leave_state(struct worker *worker)
{
    struct roster *roster = &worker->set->roster;
    TAILQ_REMOVE(&roster->in_state[worker->state], worker, in_state);
    roster->counts[worker->state]--;
    all_not_idle -= worker->state != WORKER_IDLE;
    if (worker->state == WORKER_BUSY)
        TAILQ_REMOVE(&all_busy, worker, in_all_busy);
}

static void take_no_more(struct worker *worker)
{
    worker->set->roster.serving -= worker->use == WORKER_SERVING;
    worker->use = WORKER_RETIRING;
}

static void close_socket(struct worker *worker)
{
    if (!ev_is_active(&worker->socket))
        return;
    ev_io_stop(EV_DEFAULT_UC, &worker->socket);
    close(worker->socket.fd);
}

static void set_state(struct worker *worker, enum worker_state state)
{
    leave_state(worker);
    enter_state(worker, state);
    if (state > WORKER_BUSY)
        take_no_more(worker);
    if (state == WORKER_LOST || state == WORKER_KILLED)
        close_socket(worker);
    if (state == WORKER_EXITING || state == WORKER_KILLED)
        batch_close(&worker->batch);
    if (state != WORKER_BUSY)
        deadlines_arm(worker);
    if (INVARIANTS_ARE_CHECKED)
        worker_check(worker);
}

/* Hanging up is what tells a worker to exit. What its exit hooks log is still read. */
static void let_exit(struct worker *worker)
{
    shutdown(worker->socket.fd, SHUT_WR);
    set_state(worker, WORKER_EXITING);
}

void worker_retire(struct worker *worker)
{
    take_no_more(worker);
    if (worker->state == WORKER_STARTING)
        set_state(worker, WORKER_KILLED);
    else if (worker->state == WORKER_IDLE)
        let_exit(worker);
}

/* A worker that dies with no job to blame, as it starts or soon after, will do so again. */
static void count_death(struct worker *worker, bool heap_is_corrupt)
{
    if (worker->death != WORKER_DEATH_UNCOUNTED)
        return;
    bool is_young = !worker->ready_at || events_now - worker->ready_at < POLICY_LONGEST_PAUSE;
    bool died_unprovoked = !worker->batch.count && worker->state != WORKER_EXITING;
    worker->death =
        deaths_count(&worker->set->deaths, heap_is_corrupt || (is_young && died_unprovoked))
            ? WORKER_DEATH_LOGGED
            : WORKER_DEATH_UNLOGGED;
}

static void log_death(const struct worker *worker, const char *cause)
{
    const struct job *job = TAILQ_FIRST(&worker->batch.jobs);
    uint64_t recent = worker->set->deaths.recent;
    char name[JOB_NAME_MAX + 1], context[sizeof name + 8] = "", tally[64] = "";
    if (job) {
        job->handler->describe(job, name, sizeof name);
        snprintf(context, sizeof context, "job %s: ", name);
    }
    if (recent > 1)
        snprintf(tally, sizeof tally, " (%" PRIu64 " recent deaths)", recent);
    log_print(LOG_ERR, "[pool:%s] %s%s%s", worker->set->pool->name,
              worker->ready_at ? context : "while starting: ", cause, tally);
}

/* The one place where a death becomes words, for the log and for the client alike. The batch has
 * been abandoned. */
static void report_death(struct worker *worker, enum outcome outcome, const char *what)
{
    if (worker->stopping.words) {
        what = worker->stopping.words;
        outcome = worker->stopping.outcome;
    }
    pid_t pid = worker->process.pid;
    char cause[LOG_LINE_MAX] = "a worker";
    size_t size = pid ? (size_t)sprintf(cause, "worker %d", pid) : strlen(cause);
    snprintf(cause + size, sizeof cause - size, " %s%s%s", what, worker->crash_report ? ": " : "",
             worker->crash_report ?: "");
    count_death(worker, false);
    if (worker->death == WORKER_DEATH_LOGGED)
        log_death(worker, cause);
    if (!worker->ready_at)
        deaths_note_failed_start(&worker->set->deaths, cause);
    batch_fail(&worker->batch, outcome, cause);
    set_state(worker, WORKER_KILLED);
}

void worker_kill(struct worker *worker, enum outcome outcome, const char *format, ...)
{
    char what[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    /* Taking back comes first, so that the kill cannot catch a job that has just started. */
    batch_abandon(&worker->batch);
    pidfd_signal(&worker->process, SIGKILL);
    report_death(worker, outcome, what);
}

void worker_kill_after_stack(struct worker *worker, enum outcome outcome, const char *what)
{
    if (worker->state != WORKER_BUSY || !worker->set->master->built.logs_last_stack ||
        worker->stopping.words || !(worker->stopping.words = strdup(what))) {
        worker_kill(worker, outcome, "%s", what);
        return;
    }
    worker->stopping.outcome = outcome;
    worker->stopping.since = events_now;
    take_no_more(worker);
    pidfd_signal(&worker->process, PROCESS_LAST_STACK_SIGNAL);
}

void worker_destroy(struct worker *worker, const char *cause)
{
    struct roster *roster = &worker->set->roster;
    batch_abandon(&worker->batch);
    batch_fail(&worker->batch, OUTCOME_CRASHED, cause);
    batch_close(&worker->batch);
    take_no_more(worker);
    close_socket(worker);
    leave_state(worker);
    deadlines_stop(worker);
    memory_close(&worker->memory);
    pidfd_close(&worker->process);
    TAILQ_REMOVE(&roster->all, worker, in_set);
    roster->total--;
    free(worker->crash_report);
    free(worker->stopping.words);
    free(worker);
}

static void become_ready(struct worker *worker)
{
    struct worker_set *set = worker->set;
    if (!worker->has_said_ready || !worker->process.pid || worker->state != WORKER_STARTING)
        return;
    const struct message_built *built = &set->master->built;
    uint64_t limit = set->pool->max_memory;
    if (!memory_start(&worker->memory, limit,
                      policy_usual_memory(limit, built->reading_copies ? built->shared_bytes : 0),
                      worker->process.pid, &worker->start, &set->precedent)) {
        worker_kill(worker, OUTCOME_CRASHED,
                    "was killed since max_memory could not be enforced: %s", strerror(errno));
        return;
    }
    worker->ready_at = events_now;
    set->roster.readied++;
    deaths_note_start(&set->deaths);
    set_state(worker, WORKER_IDLE);
}

/* The worker waits for the answer. */
static void pass_file(struct worker *worker, const struct message *message, int *fds)
{
    struct job *job = batch_find(&worker->batch, (uint32_t)message->file.job);
    struct message answer = {.type = MESSAGE_FILE};
    int lent[MESSAGE_FDS] = {-1, -1};
    if (job && message->type == MESSAGE_WANT_FILE && job->handler->lend_file)
        lent[0] = job->handler->lend_file(job);
    if (job && message->type == MESSAGE_FILE && fds[0] >= 0 && job->handler->take_file &&
        job->handler->take_file(job, fds[0])) {
        answer.file.is_taken = true;
        fds[0] = -1;
    }
    if (!message_send(worker->socket.fd, answer, NULL, lent))
        message_send(worker->socket.fd, answer, NULL, NULL);
}

/* False for a message that no sound worker sends. It may take a descriptor out of `fds`. */
static bool handle(struct worker *worker, const struct message_received *received, int *fds)
{
    const struct message *message = &received->message;
    switch (message->type) {
    case MESSAGE_BELL:
        return true;
    case MESSAGE_MEMORY:
        if (worker->has_said_ready)
            return false;
        memory_adopt_smaps(&worker->memory, fds[0]);
        fds[0] = -1;
        return true;
    case MESSAGE_READY:
        if (worker->has_said_ready)
            return false;
        worker->has_said_ready = true;
        worker->start = message->ready;
        become_ready(worker);
        return true;
    case MESSAGE_WANT_FILE:
    case MESSAGE_FILE:
        pass_file(worker, message, fds);
        return true;
    case MESSAGE_RETIRE:
        worker_retire(worker);
        if (worker->state == WORKER_BUSY)
            batch_withdraw(&worker->batch);
        message_send(worker->socket.fd, *message, NULL, NULL);
        return true;
    case MESSAGE_LOG:
        if (worker->death != WORKER_DEATH_UNLOGGED)
            worker_log_relay(worker->set->pool->name, worker->process.pid, received,
                             &worker->set->error_limit, &worker->is_muted);
        return true;
    case MESSAGE_FAILED:
        batch_abandon(&worker->batch);
        count_death(worker, message->failed.heap_is_corrupt);
        if (!worker->crash_report && *received->text)
            worker->crash_report = strdup(received->text);
        return true;
    default:
        return false;
    }
}

static void lose(struct worker *worker)
{
    if (worker->state == WORKER_EXITING) {
        close_socket(worker);
        return;
    }
    batch_abandon(&worker->batch);
    pidfd_signal(&worker->process, SIGKILL);
    set_state(worker, WORKER_LOST);
}

/* Stops at a bell, which is nearly always alone. Returns whether more may be waiting. */
static bool read_messages(struct worker *worker)
{
    struct message_received received;
    for (int i = 0; i < MESSAGES_AT_ONCE && ev_is_active(&worker->socket); i++) {
        int fds[MESSAGE_FDS] = {-1, -1};
        /* Taking descriptors costs more, and only an application sends one once it is ready. */
        bool takes_fds = !worker->has_said_ready || worker->set->pool->application;
        enum message_result result =
            message_receive(worker->socket.fd, &received, takes_fds ? fds : NULL);
        bool is_sound = result == MESSAGE_OK && handle(worker, &received, fds);
        message_close_fds(fds);
        if (result == MESSAGE_NONE)
            return false;
        if (result == MESSAGE_CLOSED)
            lose(worker);
        else if (!is_sound)
            worker_kill(worker, OUTCOME_CRASHED, "was killed for writing garbage to its socket");
        else if (received.message.type == MESSAGE_BELL)
            break;
    }
    return ev_is_active(&worker->socket);
}

void worker_read_messages(struct worker *worker)
{
    for (int i = 0; i < MESSAGES_AT_ONCE && read_messages(worker); i++)
        continue;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    read_messages(watcher->data);
}

void worker_exited(struct worker *worker, int status)
{
    pidfd_close(&worker->process);
    worker_read_messages(worker);
    batch_abandon(&worker->batch);
    if (worker->state != WORKER_KILLED && (worker->state != WORKER_EXITING || status))
        report_death(worker, OUTCOME_CRASHED, describe_end(status).text);
    worker_destroy(worker, NULL);
}

void worker_forked(struct worker *worker, pid_t pid, int pidfd, int error)
{
    if (!error) {
        pidfd_adopt(&worker->process, pid, pidfd);
        if (worker->state == WORKER_STARTING)
            become_ready(worker);
        else
            pidfd_signal(&worker->process, SIGKILL);
        return;
    }
    char what[128];
    snprintf(what, sizeof what, "could not be forked: %s", strerror(error));
    if (worker->state != WORKER_KILLED)
        report_death(worker, OUTCOME_CRASHED, what);
    worker_destroy(worker, NULL);
}

/* Returns 0, or an errno. */
static int ask_for_fork(struct worker *worker)
{
    struct worker_set *set = worker->set;
    int pair[2], fds[MESSAGE_FDS] = {batch_open(&worker->batch, &set->terms), -1};
    bool is_asked = false;
    if (fds[0] >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0) {
        fcntl(pair[0], F_SETFL, O_NONBLOCK);
        ev_io_set(&worker->socket, pair[0], EV_READ);
        ev_io_start(EV_DEFAULT_UC, &worker->socket);
        fds[1] = pair[1];
        is_asked = master_link_ask_for_fork(set->master, worker_set_number(set, worker->ordinal),
                                            set->index, (int[]){pair[1], fds[0]});
    }
    int error = is_asked ? 0 : errno;
    message_close_fds(fds);
    return error;
}

void worker_spawn(struct worker_set *set)
{
    struct roster *roster = &set->roster;
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        deaths_count(&set->deaths, true);
        deaths_note_failed_start(&set->deaths, "the broker is out of memory");
        return;
    }
    worker->set = set;
    worker->ordinal = roster->spawned++;
    worker->quota = policy_quota(set->pool, worker->ordinal);
    ev_init(&worker->socket, on_readable);
    worker->socket.data = worker;
    memory_init(&worker->memory);
    deadlines_init(worker);
    TAILQ_INSERT_TAIL(&roster->all, worker, in_set);
    roster->total++;
    roster->serving++;
    enter_state(worker, WORKER_STARTING);

    int error = ask_for_fork(worker);
    if (error)
        worker_forked(worker, 0, -1, error);
    else
        deadlines_arm(worker);
}

void worker_give(struct worker *worker, struct job *job)
{
    if (worker->state == WORKER_IDLE)
        set_state(worker, WORKER_BUSY);
    batch_add(&worker->batch, job);
    if (worker->batch.answered + worker->batch.count >= worker->quota)
        take_no_more(worker);
}

void worker_finish_batch(struct worker *worker)
{
    if (worker->use == WORKER_SERVING) {
        set_state(worker, WORKER_IDLE);
        return;
    }
    worker_read_messages(worker);
    if (worker->state == WORKER_BUSY)
        let_exit(worker);
}

struct worker *worker_first_busy(void)
{
    return TAILQ_FIRST(&all_busy);
}

bool worker_all_are_idle(void)
{
    return !all_not_idle;
}
