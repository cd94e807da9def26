/* One request of a client, from its admission until its reply is next in line to be written.
 *
 * It is waiting (in its client's `waiting` list), taken (counted in its client's `taken`, and in a
 * child's batch or a crew's leftovers) or done. Its bytes stay in the client's input meanwhile. */
#pragma once

#include "daemon/broker/metrics.h"
#include "ipc/buffer.h"

#include <stdbool.h>
#include <sys/queue.h>

struct client;

struct request {
    STAILQ_ENTRY(request) in_order;
    TAILQ_ENTRY(request) in_queue;
    struct client *client;
    uint64_t offset; /* in all that the client has sent */
    uint64_t until;  /* where it ends there, or its MULTI group does */
    uint32_t size, cost;
    uint16_t name_hash;
    bool resp3, done, has_lost_a_worker;
    double admitted_at, handed_at;
    struct buffer reply; /* while it is done ahead of its turn */
};

TAILQ_HEAD(request_queue, request);

/* Adds a request, taken, behind the client's others. */
struct request *request_new(struct client *client);

const char *request_bytes(const struct request *request);

/* Takes the client's first waiting request. */
struct request *request_take(struct client *client);

/* Makes a taken request wait, in its place in the order. That of a client that has gone ends. */
void request_wait(struct request *request);

/* These end a taken request, which may be freed at once. The last two count it in its pool.
 * request_answer consumes a worker's reply from `inbox`, or takes the whole buffer in exchange. */
void request_reply(struct request *request, const char *reply, size_t size);
void request_answer(struct request *request, struct buffer *inbox, size_t size);
void request_fail(struct request *request, enum outcome outcome, const char *cause);
