#include "daemon/broker/child.h"

#include "daemon/broker/batch.h"
#include "daemon/broker/crew.h"
#include "daemon/broker/generation.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/watch.h"
#include "daemon/util/log.h"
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

/* A worker's number for its master is its ordinal and its pool in one. */
static uint64_t number_of(const struct child *child)
{
    const struct generation *generation = child->crew->generation;
    return child->ordinal * generation->conf->pool_count +
           (uint64_t)(child->crew - generation->crews);
}

struct child *child_find(struct generation *generation, uint64_t number)
{
    struct child *child;
    TAILQ_FOREACH (child, &generation->crews[number % generation->conf->pool_count].children,
                   in_crew)
        if (child->ordinal == number / generation->conf->pool_count)
            break;
    return child;
}

void child_set_state(struct child *child, enum child_state state)
{
    struct crew *crew = child->crew;
    if (child->state == CHILD_IDLE)
        TAILQ_REMOVE(&crew->idle, child, in_state);
    if (child->state == CHILD_BUSY) {
        TAILQ_REMOVE(&crew->busy, child, in_state);
        TAILQ_REMOVE(&batch_holders, child, in_all_busy);
    }
    crew->starting_count -= child->state == CHILD_STARTING;
    crew->busy_count -= child->state == CHILD_BUSY;

    child->state = state;
    child->since = broker.now;
    crew->busy_count += state == CHILD_BUSY;
    if (state == CHILD_IDLE)
        TAILQ_INSERT_HEAD(&crew->idle, child, in_state);
    if (state == CHILD_BUSY) {
        TAILQ_INSERT_TAIL(&crew->busy, child, in_state);
        TAILQ_INSERT_TAIL(&batch_holders, child, in_all_busy);
    }
}

static void take_no_more(struct child *child)
{
    child->crew->serving_count -= !child->retiring;
    child->retiring = true;
}

void child_kill_process(const struct child *child)
{
    if (child->pid && !child->is_reaped)
        process_kill(child->pid);
}

static void close_socket(struct child *child)
{
    if (!ev_is_active(&child->socket))
        return;
    ev_io_stop(EV_DEFAULT_UC, &child->socket);
    close(child->socket.fd);
}

static void begin_stopping(struct child *child)
{
    take_no_more(child);
    channel_close(&child->channel);
    child_set_state(child, CHILD_STOPPING);
    watch_schedule(child);
}

static void stop(struct child *child)
{
    close_socket(child);
    begin_stopping(child);
}

bool child_is_exiting(const struct child *child)
{
    return child->state == CHILD_STOPPING && ev_is_active(&child->socket);
}

void child_retire(struct child *child)
{
    take_no_more(child);
    if (child->state == CHILD_STARTING)
        stop(child);
    if (child->state != CHILD_IDLE)
        return;
    /* Hanging up tells a worker to exit. What its exit hooks log is still read. */
    shutdown(child->socket.fd, SHUT_WR);
    child->has_retired = true;
    begin_stopping(child);
}

static void count_death(struct child *child, bool heap_is_corrupt)
{
    if (child->death_is_counted)
        return;
    child->death_is_counted = true;
    child->death_is_logged =
        crew_count_death(child->crew, heap_is_corrupt || child->state == CHILD_STARTING);
}

/* The one place where a death becomes words, for the log and for the client alike. The batch has
 * been abandoned. */
static void mourn(struct child *child, enum outcome outcome, const char *what)
{
    struct crew *crew = child->crew;
    char cause[LOG_LINE_MAX] = "a worker";
    size_t size = child->pid ? (size_t)sprintf(cause, "worker %d", child->pid) : strlen(cause);
    snprintf(cause + size, sizeof cause - size, " %s%s%s", what, child->last_words ? ": " : "",
             child->last_words ?: "");
    count_death(child, false);
    child->has_retired = false;
    if (child->death_is_logged) {
        struct resp_string job = batch_running_name(child);
        char context[200] = "", tally[64] = "";
        if (job.size || child->state == CHILD_STARTING)
            snprintf(context, sizeof context, "%s%.*s: ", job.size ? "job " : "while starting",
                     (int)job.size, job.bytes);
        if (crew->recent_deaths > 1)
            snprintf(tally, sizeof tally, " (%" PRIu64 " recent deaths)", crew->recent_deaths);
        log_print(LOG_ERR, "[pool:%s] %s%s%s", crew->conf->name, context, cause, tally);
    }
    if (child->state == CHILD_STARTING)
        crew_start_failed(crew, cause);
    batch_fail(child, outcome, cause);
    stop(child);
}

void child_kill(struct child *child, enum outcome outcome, const char *format, ...)
{
    char what[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    /* Taking back comes first, so that the kill cannot catch a job that has just started. */
    batch_abandon(child);
    child_kill_process(child);
    mourn(child, outcome, what);
}

void child_destroy(struct child *child, const char *cause)
{
    struct crew *crew = child->crew;
    if (child->state != CHILD_STOPPING) {
        batch_abandon(child);
        batch_fail(child, OUTCOME_CRASHED, cause);
        stop(child);
    }
    close_socket(child);
    ev_timer_stop(EV_DEFAULT_UC, &child->timer);
    TAILQ_REMOVE(&crew->children, child, in_crew);
    crew->child_count--;
    buffer_free(&child->batch.inbox);
    free(child->last_words);
    free(child);
}

static void become_ready(struct child *child)
{
    if (!child->is_ready || !child->pid || child->state != CHILD_STARTING || child->lost)
        return;
    watch_take_baseline(child);
    child_set_state(child, CHILD_IDLE);
    crew_start_succeeded(child->crew);
}

/* False for a message that no sound worker sends. */
static bool handle(struct child *child, const struct message_received *received)
{
    const struct message *message = &received->message;
    switch (message->type) {
    case MESSAGE_BELL:
        return true;
    case MESSAGE_READY:
        if (child->is_ready)
            return false;
        child->is_ready = true;
        child->start = message->ready;
        become_ready(child);
        return true;
    case MESSAGE_LOG:
        if (!child->death_is_counted || child->death_is_logged)
            log_print(log_known_priority(message->log.priority), "[pool:%s] worker %d: %s",
                      child->crew->conf->name, child->pid, received->text);
        return true;
    case MESSAGE_FAILED:
        count_death(child, message->failed.heap_is_corrupt);
        if (!child->last_words && *received->text)
            child->last_words = buffer_must(strdup(received->text));
        return true;
    default:
        return false;
    }
}

static void lose(struct child *child)
{
    close_socket(child);
    take_no_more(child);
    child->lost = true;
    if (child->state == CHILD_IDLE)
        child_set_state(child, CHILD_BUSY);
    child->since = broker.now;
    batch_abandon(child);
    child_kill_process(child);
    watch_schedule(child);
}

/* Stops at a bell, which is nearly always alone. Returns whether more may be waiting. */
static bool read_messages(struct child *child)
{
    struct message_received received;
    for (int i = 0; i < MESSAGES_AT_ONCE && ev_is_active(&child->socket); i++) {
        enum message_result result = message_receive(child->socket.fd, &received, NULL);
        if (result == MESSAGE_NONE)
            return false;
        if (result == MESSAGE_CLOSED && child->state == CHILD_STOPPING)
            close_socket(child);
        else if (result == MESSAGE_CLOSED)
            lose(child);
        else if (result == MESSAGE_GARBAGE || !handle(child, &received))
            child_kill(child, OUTCOME_CRASHED, "was killed for writing garbage to its socket");
        else if (received.message.type == MESSAGE_BELL)
            break;
    }
    return ev_is_active(&child->socket);
}

void child_read_messages(struct child *child)
{
    for (int i = 0; i < MESSAGES_AT_ONCE && read_messages(child); i++)
        continue;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    read_messages(watcher->data);
}

void child_exited(struct child *child, int status)
{
    child->is_reaped = true;
    child_read_messages(child);
    batch_abandon(child);
    if (child->state != CHILD_STOPPING || (child->has_retired && status))
        mourn(child, OUTCOME_CRASHED, process_describe_end(status).text);
    child_destroy(child, NULL);
}

void child_forked(struct child *child, pid_t pid, int error)
{
    child->pid = pid;
    if (!error) {
        become_ready(child);
        if (child->state == CHILD_STOPPING || child->lost)
            child_kill_process(child);
        return;
    }
    char what[128];
    snprintf(what, sizeof what, "could not be forked: %s", strerror(error));
    if (child->state != CHILD_STOPPING)
        mourn(child, OUTCOME_CRASHED, what);
    child_destroy(child, NULL);
}

/* Returns 0, or an errno. */
static int request_fork(struct child *child)
{
    struct generation *generation = child->crew->generation;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return errno;
    fcntl(pair[0], F_SETFL, O_NONBLOCK);
    ev_io_set(&child->socket, pair[0], EV_READ);
    ev_io_start(EV_DEFAULT_UC, &child->socket);

    int fds[MESSAGE_FDS] = {pair[1], channel_create(&child->channel)};
    struct message message = {
        .type = MESSAGE_SPAWN,
        .spawn = {number_of(child), (uint64_t)(child->crew - generation->crews)}};
    int error = fds[1] >= 0 && message_send(generation->socket.fd, message, NULL, fds) ? 0 : errno;
    generation->unforked += !error;
    close(fds[0]);
    if (fds[1] >= 0)
        close(fds[1]);
    return error;
}

void child_spawn(struct crew *crew)
{
    struct child *child = buffer_must(calloc(1, sizeof *child));
    child->crew = crew;
    child->ordinal = crew->spawned++;
    child->quota = policy_quota(crew->conf, child->ordinal);
    child->since = broker.now;
    TAILQ_INIT(&child->batch.requests);
    ev_init(&child->socket, on_readable);
    ev_init(&child->timer, watch_on_timer);
    child->socket.data = child->timer.data = child;
    TAILQ_INSERT_TAIL(&crew->children, child, in_crew);
    crew->child_count++;
    crew->starting_count++;
    crew->serving_count++;

    int error = request_fork(child);
    if (error)
        child_forked(child, 0, error);
    else
        watch_schedule(child);
}
