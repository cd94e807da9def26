/* A client's connection, whatever its protocol: its bytes in both directions, its limits and its
 * end. An endpoint is what the connections to one pool, or to the control socket, have in common.
 *
 *     OPEN -> REFUSING -> REFUSED
 *     any of them -> BROKEN or CLOSED, and BROKEN -> CLOSED
 *
 * A closed connection is freed when workers have given back the last of its jobs. */
#pragma once

#include "daemon/broker/account.h"
#include "daemon/broker/events.h"
#include "daemon/broker/front/inbox.h"
#include "daemon/broker/front/outbox.h"
#include "daemon/broker/front/protocol.h"
#include "daemon/broker/sched/source.h"

#define CONNECTION_CLOSING_CAUSE "the pool is shutting down"

/* Requests of one connection that are admitted and not yet answered, and that one pass looks at. */
enum { CONNECTION_WINDOW = 2048 };

TAILQ_HEAD(connection_list, connection);

struct endpoint {
    const struct protocol *protocol;
    /* Whether a job would be run soon. NULL for the control and metrics sockets, which max_clients
     * leaves out.
     */
    bool (*can_serve)(const struct endpoint *endpoint);
    size_t most_connections; /* for one that max_clients leaves out; 0 for no limit */
    struct http_site *site;  /* for HTTP, and else NULL */
    struct queue queue;
    struct connection_list connections;
    size_t connection_count;
    double joined_at;
};

enum connection_state {
    CONNECTION_OPEN,
    CONNECTION_REFUSING, /* what it sends is thrown away; what was admitted is being answered */
    CONNECTION_REFUSED,  /* its last words are in the outbox too */
    CONNECTION_BROKEN,   /* a reply was lost or the client is overdue, so it closes in this pass */
    CONNECTION_CLOSED,
};

/* The requests that are not yet in the outbox, in order. request.c writes it. */
struct pipeline {
    STAILQ_HEAD(, request) requests;
    unsigned count;
};

/* source has no more jobs than pipeline has requests
 * state == CONNECTION_CLOSED  <=>  source.state == SOURCE_CLOSED, and the outbox then stays empty
 * after each pass, `account` has the sizes of the inbox and the outbox */
struct connection {
    struct endpoint *endpoint;
    TAILQ_ENTRY(connection) in_endpoint, in_touched;
    enum connection_state state;
    enum input_state input_state;
    bool is_touched;
    bool peer_is_done;     /* it will send no more */
    bool expects_no_more;  /* it has said so, and need not be waited for when it is hung up on */
    bool resets_if_cut;    /* an orderly close would pass for the end of a reply */
    uint64_t accept_until; /* in a drain: a request that starts here or later came too late */
    enum refusal refusal;
    const char *refusal_cause;
    double active_at;  /* when a byte last moved */
    double filled_at;  /* when its socket was last found full */
    double drained_at; /* when the client last made room in it, or can be expected to have */
    bool is_quick;     /* it did that at once */

    struct inbox inbox;
    struct outbox outbox;
    struct pipeline pipeline;
    struct account account;
    struct source source;

    ev_io reader, writer;
    ev_timer timer;
};

void connection_init_endpoint(struct endpoint *endpoint, const struct protocol *protocol,
                              bool (*can_serve)(const struct endpoint *endpoint));

/* Once it has no connection. */
void connection_free_endpoint(struct endpoint *endpoint);

/* Takes over `fd`, unless memory has run out. */
bool connection_open(int fd, struct endpoint *endpoint);

/* Of all pools. */
size_t connection_client_count(void);

/* Answers what has been admitted, says why no more will be, and hangs up. `cause` must last. */
void connection_refuse(struct connection *connection, enum refusal refusal, const char *cause);

/* The same, with no last words, for a client that knows. */
void connection_hang_up(struct connection *connection);

/* These give it up at once, the second for an allocation that failed. They are safe in a job's
 * handler. */
void connection_cut(struct connection *connection);
void connection_break(struct connection *connection);

/* From now on, any end but that of connection_hang_up comes to the client as a TCP reset. */
void connection_reset_if_cut(struct connection *connection);

/* Room at the end of the outbox, for outbox_commit. NULL if nothing can be sent any more. */
char *connection_reserve(struct connection *connection, size_t size);

/* Sends as many of `bytes` as the socket takes, from where they lie, and returns how many.
 * `trailer` follows the last of them. */
size_t connection_send_through(struct connection *connection, const char *bytes, size_t size,
                               const char *trailer);

/* Adds part of a file to the outbox, and takes the file over. */
void connection_send_file(struct connection *connection, struct spill file, uint64_t offset,
                          uint64_t size);

/* The first accepts no request that a client has not begun to send, and hangs up on each when its
 * others are answered. The second hangs up now. */
void connection_drain_all(struct endpoint *endpoint);
void connection_close_all(struct endpoint *endpoint);

/* Has this pass look at the connection: in connection_admit_all before jobs are dispatched, and in
 * connection_flush_all after that. */
void connection_touch(struct connection *connection);
void connection_admit_all(void);
void connection_flush_all(void);

/* Whether the client reads about as fast as bytes can be copied. If so, there will be another pass
 * by the time that it has ceased to. */
bool connection_keeps_up(struct connection *connection);

static inline bool connection_wants_replies(const struct connection *connection)
{
    return connection->state < CONNECTION_BROKEN;
}

/* Whether connection_send_through would try: nothing large is ahead, and the socket has room. */
static inline bool connection_can_send_through(const struct connection *connection)
{
    return connection_wants_replies(connection) && !ev_is_active(&connection->writer) &&
           outbox_has_only_tail(&connection->outbox);
}

/* Whether the request at the start of the input came after its pool began to close. */
static inline bool connection_is_too_late(const struct connection *connection)
{
    return connection->inbox.consumed >= connection->accept_until;
}

/* Whether no request after those that have been admitted will be run. */
static inline bool connection_is_on_its_last(const struct connection *connection)
{
    return connection->state != CONNECTION_OPEN || connection_is_too_late(connection);
}
