#include "daemon/broker/client.h"

#include "daemon/broker/admission.h"
#include "daemon/broker/allowance.h"
#include "daemon/broker/crew.h"
#include "daemon/broker/queue.h"
#include "ipc/resp_write.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 256 << 10 };

#define PROBE_SECONDS 0.02
#define STUCK_SECONDS 1.0  /* without a byte moving, at a limit or in a drain */
#define LINGER_SECONDS 5.0 /* the same, once it has been refused */

static struct client_list touched = TAILQ_HEAD_INITIALIZER(touched);
static size_t connections;

size_t client_count(void)
{
    return connections;
}

void client_touch(struct client *client)
{
    if (client->touched)
        return;
    client->touched = true;
    TAILQ_INSERT_TAIL(&touched, client, in_touched);
}

static bool is_draining(const struct client *client)
{
    return client->accept_until != UINT64_MAX;
}

void client_close(struct client *client)
{
    if (client->gone)
        return;
    ev_io_stop(EV_DEFAULT_UC, &client->reader);
    ev_io_stop(EV_DEFAULT_UC, &client->writer);
    ev_timer_stop(EV_DEFAULT_UC, &client->timer);
    close(client->reader.fd);
    connections -= client->pool != NULL;
    client->gone = true;
    crew_unpin(client);
    while (!TAILQ_EMPTY(&client->waiting))
        request_reply(request_take(client), NULL, 0);
    queue_review(client);
    client_touch(client);
}

void client_refuse(struct client *client, const char *error)
{
    if (client->refused)
        return;
    client->is_ignored = true;
    /* The reply to EXEC has begun, and the error must not land inside it. */
    if (client->group.state == GROUP_RUNNING) {
        client->refusal = error;
        buffer_truncate(&client->in, client->group.after - client->consumed);
        return;
    }
    client->refused = true;
    buffer_truncate(&client->in, client->parsed - client->consumed);
    client->group.state = GROUP_NONE;
    struct buffer reply = {0};
    if (error)
        resp_write_error(&(struct resp_writer){.out = &reply}, "%s", error);
    request_reply(request_new(client), reply.data, buffer_size(&reply));
    buffer_free(&reply);
}

void client_drain(struct client *client)
{
    int unread = 0;
    if (client->gone)
        return;
    ioctl(client->reader.fd, FIONREAD, &unread);
    client->accept_until = client_received(client) + (uint64_t)unread;
    client->active_at = broker.now;
    client_touch(client);
}

/* A peer that has only closed its writing side still takes bytes. */
static bool peer_has_gone(const struct client *client)
{
    return send(client->reader.fd, "", 0, MSG_NOSIGNAL) < 0 && errno != EAGAIN;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    /* Small reads pass through here, so that a client's buffer is no larger than what it sends. */
    static char shared[READ_SIZE];
    struct client *client = watcher->data;
    bool direct = client->in.capacity >= READ_SIZE && !client->is_ignored;
    char *space = direct ? buffer_reserve(&client->in, READ_SIZE) : shared;
    ssize_t size = recv(watcher->fd, space, READ_SIZE, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size < 0 || (size == 0 && peer_has_gone(client))) {
        client_close(client);
        return;
    }
    if (direct)
        buffer_commit(&client->in, (size_t)size);
    else if (!client->is_ignored)
        buffer_append(&client->in, shared, (size_t)size);
    client->ended = size == 0;
    client->active_at = broker.now;
    client_touch(client);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    ev_io_stop(loop, watcher);
    client_touch(watcher->data);
}

/* Runs while the socket is not being read, the client is on its way out, or has buffers to free. */
static void on_probe(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    struct client *client = watcher->data;
    double stuck = client->taken || client->in_line ? 0 : broker.now - client->active_at;
    double patience = client->is_ignored ? LINGER_SECONDS : STUCK_SECONDS;
    /* In a drain, replies wait for their reader until stop_timeout. */
    bool is_leaving = client->is_ignored || (is_draining(client) && !buffer_size(&client->out));
    if ((!client->refused && peer_has_gone(client)) || (is_leaving && stuck > patience))
        client_close(client);
    else if (stuck > STUCK_SECONDS && allowance_limit_reached(client))
        client_refuse(client, allowance_limit_reached(client));
    client_touch(client);
}

void client_open(int fd, struct pool *pool)
{
    struct client *client = buffer_must(calloc(1, sizeof *client));
    client->pool = pool;
    client->accept_until = UINT64_MAX;
    client->starved = true;
    STAILQ_INIT(&client->requests);
    TAILQ_INIT(&client->waiting);
    ev_io_init(&client->reader, on_readable, fd, EV_READ);
    ev_io_init(&client->writer, on_writable, fd, EV_WRITE);
    ev_init(&client->timer, on_probe);
    client->reader.data = client->writer.data = client->timer.data = client;
    ev_io_start(EV_DEFAULT_UC, &client->reader);
    if (pool) {
        pool_join(pool, client);
        connections++;
    }
}

void client_admit_all(void)
{
    struct client *client;
    TAILQ_FOREACH (client, &touched, in_touched) {
        if (client->gone)
            continue;
        admission_run(client);
        queue_review(client);
    }
}

static void write_out(struct client *client)
{
    size_t size = buffer_size(&client->out);
    if (!size || ev_is_active(&client->writer))
        return;
    ssize_t sent = send(client->writer.fd, buffer_bytes(&client->out), size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        client_close(client);
        return;
    }
    if (sent > 0) {
        buffer_consume(&client->out, (size_t)sent);
        client->active_at = broker.now;
    }
    if (buffer_size(&client->out))
        ev_io_start(EV_DEFAULT_UC, &client->writer);
}

static void release_input(struct client *client)
{
    const struct request *first = STAILQ_FIRST(&client->requests);
    uint64_t needed = first ? first->offset : client->parsed;
    if (client->group.state == GROUP_COUNTING && client->group.start < needed)
        needed = client->group.start;
    buffer_consume(&client->in, needed - client->consumed);
    client->consumed = needed;
}

static bool is_finished(const struct client *client)
{
    if (client->admitted || buffer_size(&client->out))
        return false;
    if (client->refused)
        return client->ended || is_draining(client);
    return client->starved &&
           (client->ended || (client->parsed >= client->accept_until && !client->group.state));
}

static void watch(struct client *client)
{
    bool reads = !client->ended && (client->is_ignored || !allowance_limit_reached(client));
    if (reads)
        ev_io_start(EV_DEFAULT_UC, &client->reader);
    else
        ev_io_stop(EV_DEFAULT_UC, &client->reader);
    if (!reads || client->is_ignored || is_draining(client))
        broker_wake_within(&client->timer, PROBE_SECONDS);
    /* Closing would cut off a client that is still writing before it has read why. */
    if (client->refused && !client->admitted && !buffer_size(&client->out))
        shutdown(client->reader.fd, SHUT_WR);
}

static void destroy(struct client *client)
{
    if (client->pool)
        pool_leave(client->pool, client);
    allowance_release(client);
    free(client);
}

/* Returns whether the client has more to do at once. */
static bool flush(struct client *client)
{
    allowance_shrink(client);
    write_out(client);
    if (client->gone)
        return false;
    release_input(client);
    if (allowance_count(client))
        broker_wake_within(&client->timer, BUFFER_KEEP_MS / 1e3);
    if (is_finished(client)) {
        client_close(client);
        return false;
    }
    watch(client);
    /* Writing may have made room for more replies. */
    bool was_in_line = client->in_line;
    queue_review(client);
    return client->in_line > was_in_line || admission_can_go_on(client);
}

void client_flush_all(void)
{
    struct client_list due = TAILQ_HEAD_INITIALIZER(due);
    TAILQ_CONCAT(&due, &touched, in_touched);
    for (struct client *client = TAILQ_FIRST(&due), *next; client; client = next) {
        next = TAILQ_NEXT(client, in_touched);
        bool again = !client->gone && flush(client);
        client->touched = false;
        if (client->gone && !client->admitted)
            destroy(client);
        else if (again)
            client_touch(client);
    }
    if (!TAILQ_EMPTY(&touched))
        broker_hurry();
}
