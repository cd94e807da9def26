/* A connection: its bytes in both directions, and its end.
 *
 * Positions count all the bytes that the client has sent:
 *     consumed <= each request's offset <= parsed <= consumed + size(in)
 * A client that has gone is freed when workers have given back the last of its requests. */
#pragma once

#include "daemon/broker/broker.h"
#include "daemon/broker/request.h"
#include "ipc/resp_request.h"

/* A MULTI group is read twice: to count it, and from EXEC on to run it. */
enum group_state { GROUP_NONE, GROUP_COUNTING, GROUP_RUNNING };

struct client {
    struct pool *pool; /* NULL on the control socket */
    TAILQ_ENTRY(client) in_pool, in_rotation, in_touched;
    bool touched, in_line;

    struct buffer in, out;
    uint64_t consumed, parsed;
    struct resp_progress progress;
    bool resp3;
    bool starved;        /* all whole requests have been admitted */
    bool ended;          /* it will send no more */
    bool is_ignored;     /* what it still sends is thrown away */
    bool refused;        /* it has also had its last reply */
    const char *refusal; /* that reply, while it waits for the end of a group */
    bool gone;

    STAILQ_HEAD(, request) requests;
    struct request_queue waiting;
    unsigned admitted, taken;
    bool served;      /* a job of its present pipeline has been answered */
    size_t held;      /* bytes of replies that are ahead of their turn */
    size_t accounted; /* its part of what all clients buffer */
    double active_at, waiting_since, in_used_at, out_used_at;

    struct {
        enum group_state state;
        uint64_t start, end, after; /* where its first job starts, and its EXEC starts and ends */
        size_t count;
    } group;

    /* What keeps old data from following new. Each is the furthest `until` of such a request. */
    uint64_t handed_until, answered_until;
    uint64_t lost_until;   /* what is left of a group before here has lost its generation */
    uint64_t accept_until; /* what starts here or later came after the pool closed */
    unsigned generation;   /* the newest that has had a job of it */
    struct crew *pinned;   /* the old crew that the rest of its group belongs to */

    ev_io reader, writer;
    ev_timer timer;
};

TAILQ_HEAD(client_list, client);

/* Takes over `fd`. */
void client_open(int fd, struct pool *pool);
void client_close(struct client *client);
size_t client_count(void);

/* Answers what has been admitted, then gives `error`, unless that is NULL, and hangs up.
 * While a group runs, the text must outlast the call. */
void client_refuse(struct client *client, const char *error);

/* Accepts no request that it has not begun to send, and hangs up when the others are answered. */
void client_drain(struct client *client);

/* Has the next of the two calls below look at the client. */
void client_touch(struct client *client);
void client_admit_all(void);
void client_flush_all(void);

static inline char *client_input_at(const struct client *client, uint64_t position)
{
    return client->in.data + client->in.start + (position - client->consumed);
}

static inline uint64_t client_received(const struct client *client)
{
    return client->consumed + buffer_size(&client->in);
}
