#include "daemon/broker/front/connection.h"

#include "daemon/broker/container.h"
#include "daemon/broker/front/pressure.h"
#include "daemon/broker/front/spares.h"
#include "daemon/broker/invariant.h"
#include "daemon/broker/policy.h"
#include "daemon/util/log.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define KEEP_UP_SECONDS 0.002  /* for a fast client to make room in its socket again */
#define PROBE_SECONDS 0.02     /* between looks at a connection that is not read, or is leaving */
#define SLOW_PROBE_SECONDS 0.5 /* and at one that holds memory which others may come to need */
#define STUCK_SECONDS 1.0      /* without a byte moving, at a limit or in a drain */
#define LINGER_SECONDS 5.0     /* the same, once it has been refused */

static struct connection_list touched = TAILQ_HEAD_INITIALIZER(touched);
static size_t client_count;

void connection_init_endpoint(struct endpoint *endpoint, const struct protocol *protocol,
                              bool (*can_serve)(const struct endpoint *endpoint))
{
    *endpoint = (struct endpoint){.protocol = protocol, .can_serve = can_serve};
    queue_init(&endpoint->queue);
    TAILQ_INIT(&endpoint->connections);
}

void connection_free_endpoint(struct endpoint *endpoint)
{
    INVARIANT(!endpoint->connection_count);
    queue_free(&endpoint->queue);
}

size_t connection_client_count(void)
{
    return client_count;
}

void connection_touch(struct connection *connection)
{
    if (connection->is_touched)
        return;
    connection->is_touched = true;
    TAILQ_INSERT_TAIL(&touched, connection, in_touched);
}

static void count_buffers(struct connection *connection)
{
    account_set(&connection->account, ACCOUNT_INPUT, buffer_size(&connection->inbox.buffer));
    account_set(&connection->account, ACCOUNT_OUTPUT, outbox_size(&connection->outbox));
}

static bool is_draining(const struct connection *connection)
{
    return connection->accept_until != UINT64_MAX;
}

static void set_reset_at_close(struct connection *connection, bool resets)
{
    connection->resets_if_cut = resets;
    setsockopt(connection->reader.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets},
               sizeof(struct linger));
}

static void close_now(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSED)
        return;
    if (connection->resets_if_cut && connection->state == CONNECTION_REFUSED &&
        !outbox_has_output(&connection->outbox))
        set_reset_at_close(connection, false);
    connection->state = CONNECTION_CLOSED;
    ev_io_stop(EV_DEFAULT_UC, &connection->reader);
    ev_io_stop(EV_DEFAULT_UC, &connection->writer);
    ev_timer_stop(EV_DEFAULT_UC, &connection->timer);
    close(connection->reader.fd);
    client_count -= connection->endpoint->can_serve != NULL;
    source_close(&connection->source);
    inbox_free(&connection->inbox);
    outbox_free(&connection->outbox);
    count_buffers(connection);
    connection_touch(connection);
}

static void log_loss(const char *cause)
{
    static uint64_t count;
    if (policy_worth_logging(++count))
        log_print(LOG_WARNING, "a client has lost its replies, since %s (%" PRIu64 " so far)",
                  cause, count);
}

void connection_cut(struct connection *connection)
{
    if (!connection_wants_replies(connection))
        return;
    connection->state = CONNECTION_BROKEN;
    connection_touch(connection);
}

void connection_break(struct connection *connection)
{
    if (connection_wants_replies(connection))
        log_loss("the broker is out of memory");
    connection_cut(connection);
}

/* The kernel is told now, since the broker itself may be killed. */
void connection_reset_if_cut(struct connection *connection)
{
    if (connection_wants_replies(connection))
        set_reset_at_close(connection, true);
}

char *connection_reserve(struct connection *connection, size_t size)
{
    char *room = connection_wants_replies(connection)
                     ? buffer_try_reserve(&connection->outbox.tail, size)
                     : NULL;
    if (!room)
        connection_break(connection);
    return room;
}

void connection_send_file(struct connection *connection, struct spill file, uint64_t offset,
                          uint64_t size)
{
    if (!outbox_add_file(&connection->outbox, file, offset,
                         connection_wants_replies(connection) ? size : 0))
        connection_break(connection);
}

void connection_refuse(struct connection *connection, enum refusal refusal, const char *cause)
{
    if (connection->state != CONNECTION_OPEN)
        return;
    connection->state = CONNECTION_REFUSING;
    connection->refusal = refusal;
    connection->refusal_cause = cause;
    inbox_truncate(&connection->inbox, connection->endpoint->protocol->give_up_input(connection));
    count_buffers(connection);
    connection_touch(connection);
}

void connection_hang_up(struct connection *connection)
{
    if (connection->state == CONNECTION_OPEN)
        connection->expects_no_more = !buffer_size(&connection->inbox.buffer);
    connection_refuse(connection, REFUSAL_NONE, NULL);
    connection->refusal = REFUSAL_NONE;
}

void connection_drain_all(struct endpoint *endpoint)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &endpoint->connections, in_endpoint) {
        int unread = 0;
        if (connection->state == CONNECTION_CLOSED)
            continue;
        ioctl(connection->reader.fd, FIONREAD, &unread);
        connection->accept_until =
            connection->inbox.consumed + buffer_size(&connection->inbox.buffer) + (uint64_t)unread;
        connection->active_at = events_now;
        connection_touch(connection);
    }
}

void connection_close_all(struct endpoint *endpoint)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &endpoint->connections, in_endpoint)
        close_now(connection);
}

/* A peer that has only closed its writing side still takes bytes. */
static bool peer_has_gone(const struct connection *connection)
{
    return send(connection->reader.fd, "", 0, MSG_NOSIGNAL) < 0 && errno != EAGAIN;
}

/* Reads up to `most` bytes, as recv does. */
static ssize_t receive(struct connection *connection, size_t most)
{
    const struct protocol *protocol = connection->endpoint->protocol;
    struct inbox *inbox = &connection->inbox;
    struct iovec room = {0};
    if (protocol->lend_room && !buffer_size(&inbox->buffer))
        room = protocol->lend_room(connection);
    ssize_t size = room.iov_len ? inbox_bypass(inbox, connection->reader.fd, room, most)
                                : inbox_receive(inbox, connection->reader.fd, most);
    if (size > 0 && room.iov_len)
        protocol->take_input(connection, room.iov_base, (size_t)size);
    else if (size > 0)
        account_add(&connection->account, ACCOUNT_INPUT, (size_t)size);
    return size;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct connection *connection = watcher->data;
    connection_touch(connection);
    bool keeps = connection->state == CONNECTION_OPEN;
    size_t room = account_room_for_input(&connection->account);
    if (keeps && !room)
        return;
    ssize_t size = keeps ? receive(connection, room) : inbox_discard(watcher->fd);
    if (size < 0 && errno == ENOMEM) {
        connection_refuse(
            connection, REFUSAL_OVERLOADED,
            "the broker is out of memory, so this connection's later jobs were not run");
    } else if (size < 0 && errno == EPROTO) {
        connection_refuse(connection, REFUSAL_MALFORMED, "more descriptors have come than jobs");
    } else if (size < 0 ? errno != EAGAIN && errno != EINTR : !size && peer_has_gone(connection)) {
        close_now(connection);
    } else if (size >= 0) {
        connection->peer_is_done = size == 0;
        /* Input that is thrown away must not excuse replies that are left unread. */
        if (keeps || !outbox_has_output(&connection->outbox))
            connection->active_at = events_now;
    }
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct connection *connection = watcher->data;
    ev_io_stop(loop, watcher);
    connection->drained_at = events_now;
    connection->is_quick = events_now - connection->filled_at < KEEP_UP_SECONDS;
    /* Past the total, replies wait in their workers for this memory, and a client that reads at all
     * is never cut off. */
    if (!connection->is_quick && account_crowds_others(outbox_size(&connection->outbox))) {
        outbox_move_to_file(&connection->outbox);
        count_buffers(connection);
    }
    connection_touch(connection);
}

static void await_room(struct connection *connection)
{
    ev_io_start(EV_DEFAULT_UC, &connection->writer);
    connection->filled_at = events_now;
    if (connection->is_quick)
        connection->drained_at = events_now;
}

size_t connection_send_through(struct connection *connection, const char *bytes, size_t size,
                               const char *trailer)
{
    size_t taken = 0;
    if (!connection_can_send_through(connection) ||
        !connection_reserve(connection, strlen(trailer)))
        return 0;
    ssize_t sent = outbox_send_through(&connection->outbox, connection->writer.fd,
                                       (struct iovec){(char *)bytes, size}, trailer, &taken);
    if (sent > 0)
        connection->active_at = events_now;
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        connection_cut(connection);
    else if (taken < size)
        await_room(connection);
    connection_touch(connection);
    return taken;
}

bool connection_keeps_up(struct connection *connection)
{
    double left = connection->drained_at + KEEP_UP_SECONDS - events_now;
    if (left <= 0 || !connection_wants_replies(connection))
        return false;
    events_wake_within(&connection->timer, left);
    return true;
}

static void refuse_at_limit(struct connection *connection, enum account_limit limit)
{
    if (limit == ACCOUNT_PAST_CLIENT_LIMIT)
        connection_refuse(connection, REFUSAL_CLIENT_LIMIT,
                          "this connection buffers more than max_client_buffer, so its later jobs "
                          "were not run; read replies while sending");
    else
        connection_refuse(connection, REFUSAL_OVERLOADED,
                          "all connections together buffer more than max_total_buffer, so this "
                          "one's later jobs were not run");
}

/* Replies wait for their reader for as long as it likes, unless they hold memory past a limit. */
static void on_probe(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    struct connection *connection = watcher->data;
    enum account_limit limit = account_limit_reached(account_sum(&connection->account));
    bool is_open = connection->state == CONNECTION_OPEN;
    bool is_stuck = pressure_time_stuck(connection) > (is_open ? STUCK_SECONDS : LINGER_SECONDS);
    /* In a drain, a request that has begun keeps the deadline that its protocol gives it. */
    bool has_deadline = connection->endpoint->protocol->enforce_deadlines &&
                        connection->input_state == INPUT_UNFINISHED;
    bool is_leaving = !outbox_has_output(&connection->outbox) &&
                      (!is_open || (is_draining(connection) && !has_deadline));
    if ((is_stuck && is_leaving) ||
        (connection->state != CONNECTION_REFUSED && peer_has_gone(connection))) {
        close_now(connection);
    } else if (is_stuck && limit && is_open) {
        refuse_at_limit(connection, limit);
    } else if (is_stuck && limit) {
        log_loss("it has not read them and they fill max_client_buffer or max_total_buffer");
        close_now(connection);
    }
    connection_touch(connection);
}

static void on_pinned(struct source *source)
{
    connection_touch(CONTAINER_OF(source, struct connection, source));
}

bool connection_open(int fd, struct endpoint *endpoint)
{
    struct connection *connection = calloc(1, endpoint->protocol->session_size);
    if (!connection || !source_open(&connection->source, &endpoint->queue, on_pinned)) {
        free(connection);
        return false;
    }
    connection->endpoint = endpoint;
    connection->accept_until = UINT64_MAX;
    connection->active_at = events_now;
    outbox_init(&connection->outbox);
    STAILQ_INIT(&connection->pipeline.requests);
    ev_io_init(&connection->reader, on_readable, fd, EV_READ);
    ev_io_init(&connection->writer, on_writable, fd, EV_WRITE);
    ev_init(&connection->timer, on_probe);
    connection->reader.data = connection->writer.data = connection->timer.data = connection;
    ev_io_start(EV_DEFAULT_UC, &connection->reader);

    TAILQ_INSERT_TAIL(&endpoint->connections, connection, in_endpoint);
    endpoint->connection_count++;
    endpoint->joined_at = events_now;
    client_count += endpoint->can_serve != NULL;
    /* A client that never sends a byte has a deadline too. */
    if (endpoint->protocol->enforce_deadlines)
        connection_touch(connection);
    return true;
}

static void destroy(struct connection *connection)
{
    struct endpoint *endpoint = connection->endpoint;
    if (endpoint->protocol->release)
        endpoint->protocol->release(connection);
    INVARIANT(!account_sum(&connection->account));
    inbox_close_files(&connection->inbox);
    source_destroy(&connection->source);
    TAILQ_REMOVE(&endpoint->connections, connection, in_endpoint);
    /* A closing pool waits for this. */
    if (!--endpoint->connection_count)
        events_hurry();
    free(connection);
}

void connection_admit_all(void)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &touched, in_touched) {
        if (!connection_wants_replies(connection))
            continue;
        if (!connection->pipeline.count && connection->input_state != INPUT_LEFT)
            source_mark_idle(&connection->source);
        if (connection->state != CONNECTION_REFUSED)
            connection->input_state = connection->endpoint->protocol->admit(connection);
        count_buffers(connection);
        pressure_apply(connection);
    }
}

static void say_last_words(struct connection *connection)
{
    char text[512];
    size_t size = connection->endpoint->protocol->write_refusal(
        connection->refusal, connection->refusal_cause, text, sizeof text);
    connection->state = CONNECTION_REFUSED;
    if (!outbox_append(&connection->outbox, text, size))
        connection_break(connection);
}

/* False if the client has gone. */
static bool write_out(struct connection *connection)
{
    if (!outbox_has_output(&connection->outbox) || ev_is_active(&connection->writer))
        return true;
    ssize_t sent = outbox_send(&connection->outbox, connection->writer.fd);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        return false;
    if (sent > 0)
        connection->active_at = events_now;
    /* A worker may be waiting for the room that this has made. */
    if (sent > 0 && connection->pipeline.count && connection->endpoint->protocol->is_serial)
        events_hurry();
    if (outbox_has_output(&connection->outbox))
        await_room(connection);
    return true;
}

static bool is_finished(const struct connection *connection)
{
    if (connection->pipeline.count || outbox_has_output(&connection->outbox))
        return false;
    if (connection->state == CONNECTION_REFUSED)
        return connection->peer_is_done || connection->expects_no_more || is_draining(connection);
    if (connection->input_state == INPUT_LEFT)
        return false;
    return connection->peer_is_done ||
           (connection->input_state == INPUT_EXHAUSTED && connection_is_too_late(connection));
}

static void watch(struct connection *connection)
{
    bool is_open = connection->state == CONNECTION_OPEN,
         has_output = outbox_has_output(&connection->outbox);
    size_t held = account_sum(&connection->account);
    const struct protocol *protocol = connection->endpoint->protocol;
    bool is_far_ahead = pressure_is_far_ahead(connection);
    bool reads =
        !connection->peer_is_done && !(is_open && (is_far_ahead || account_limit_reached(held)));
    if (reads)
        ev_io_start(EV_DEFAULT_UC, &connection->reader);
    else
        ev_io_stop(EV_DEFAULT_UC, &connection->reader);

    if ((is_open && !reads && !is_far_ahead) || is_draining(connection))
        events_wake_within(&connection->timer, PROBE_SECONDS);
    else if (spares_is_mostly_empty(&connection->inbox.buffer) ||
             spares_is_mostly_empty(&connection->outbox.tail))
        events_wake_within(&connection->timer, BUFFER_KEEP_MS / 1e3);
    else if (!is_open || held >= ACCOUNT_SMALL)
        events_wake_within(&connection->timer, SLOW_PROBE_SECONDS);

    double delay = protocol->enforce_deadlines ? protocol->enforce_deadlines(connection) : INFINITY;
    if (delay < INFINITY)
        events_wake_within(&connection->timer, delay);

    /* Closing would cut off a client that is still writing before it has read why. */
    if (connection->state == CONNECTION_REFUSED && !has_output)
        shutdown(connection->reader.fd, SHUT_WR);
}

/* Returns whether the connection has more to do at once. */
static bool flush(struct connection *connection)
{
    if (connection->state == CONNECTION_REFUSING && !connection->pipeline.count &&
        !buffer_size(&connection->inbox.buffer))
        say_last_words(connection);
    inbox_shrink_if_unused(&connection->inbox);
    outbox_shrink_if_unused(&connection->outbox);
    if (connection->state == CONNECTION_BROKEN || !write_out(connection) ||
        is_finished(connection)) {
        close_now(connection);
        return false;
    }
    count_buffers(connection);
    watch(connection);

    /* Writing may have made room for more replies. */
    bool was_in_line = source_is_in_line(&connection->source);
    pressure_apply(connection);
    if (INVARIANTS_ARE_CHECKED)
        source_check(&connection->source);
    return source_is_in_line(&connection->source) > was_in_line ||
           (connection->input_state == INPUT_LEFT && pressure_admits_request(connection));
}

void connection_flush_all(void)
{
    struct connection_list due = TAILQ_HEAD_INITIALIZER(due);
    TAILQ_CONCAT(&due, &touched, in_touched);
    for (struct connection *connection = TAILQ_FIRST(&due), *next; connection; connection = next) {
        next = TAILQ_NEXT(connection, in_touched);
        bool again = connection->state != CONNECTION_CLOSED && flush(connection);
        /* It counts as touched to its end, so that nothing which its protocol does lists it. */
        if (connection->state == CONNECTION_CLOSED && !connection->pipeline.count) {
            destroy(connection);
            continue;
        }
        connection->is_touched = false;
        if (again)
            connection_touch(connection);
    }
    if (!TAILQ_EMPTY(&touched))
        events_hurry();
}
