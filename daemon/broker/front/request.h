/* One request of a connection, from its admission until its reply is in the outbox. Replies may be
 * completed in any order, and reach the outbox in that of their requests.
 *
 * A request that cannot be allocated, or whose reply cannot, breaks its connection. */
#pragma once

#include "daemon/broker/front/connection.h"

/* The connection's account has sizeof(struct request), job.size until it is complete, `arriving`,
 * and the size of `reply`. */
struct request {
    struct job job; /* unused, but for `size`, in one that the broker answers itself */
    struct connection *connection;
    STAILQ_ENTRY(request) in_order;
    struct buffer reply; /* its parts so far, or all of it while it is ahead of its turn */
    uint32_t arriving;   /* the room that has been made behind `reply` */
    enum __attribute__((packed)) { REQUEST_OPEN, REQUEST_DOOMED, REQUEST_COMPLETE } state;
    bool has_left; /* the start of its reply has, so nothing else can take that reply's place */
    /* The job's bytes, or for a large job the struct buffer that has them. A short reply
     * that is ahead of its turn takes their place. */
    _Alignas(struct buffer) char storage[];
};

/* Adds one behind the connection's others, for the broker to answer later. May be NULL. */
struct request *request_new(struct connection *connection);

/* The same for a job, whose bytes are the first `size` of the input. They are consumed. The caller
 * fills in the rest of the job and submits it. */
struct request *request_new_job(struct connection *connection, size_t size);

/* The same for a job whose bytes are all of `bytes`, which it leaves empty. */
struct request *request_new_job_of(struct connection *connection, struct buffer *bytes);

/* Queues the job, or refuses it if it came after its connection had begun to close. */
static inline void request_submit(struct request *request, bool is_too_late)
{
    if (is_too_late)
        source_refuse(&request->connection->source, &request->job, CONNECTION_CLOSING_CAUSE);
    else
        source_submit(&request->connection->source, &request->job);
}

/* Adds a request that is answered at once. The second leaves `reply` without memory. */
void request_answer_now(struct connection *connection, const char *reply, size_t size);
void request_answer_now_with(struct connection *connection, struct buffer *reply);

/* For a job_handler's make_room. A reply that would grow past `most`, or that there is no memory
 * for, is unwanted and leaves the request REQUEST_DOOMED. */
enum job_room request_make_room(struct request *request, size_t size, size_t most, bool may_wait,
                                char **room);

/* Whether the reply, none of which has come yet, can go straight to the client. */
bool request_can_leave(const struct request *request);

/* It does, and begins with `start`. Completing it with other bytes then cuts the connection. */
void request_leave(struct request *request, const char *start, size_t size);

/* Adds the bytes that have come into that room to `reply`, or `replaces` it with them. */
void request_add_arrived(struct request *request, bool replaces);

/* Or gives them to a caller that passes each part on, and that must give them to spares_release. */
struct buffer request_take_arrived(struct request *request);

/* These end the request, which may be freed at once: with what is in `reply`, or with other bytes.
 */
void request_complete(struct request *request);
void request_complete_with(struct request *request, const char *reply, size_t size);
