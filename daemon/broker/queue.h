/* A pool's queue: a rotation of the clients that have jobs waiting, each of which gets a short
 * turn. So a pipeline of any length holds one place in it, and delays others by one turn. */
#pragma once

#include "daemon/broker/pool.h"

/* Puts the client into the rotation or takes it out, by whether it has a job that may start. */
void queue_review(struct client *client);

/* Makes a request that never started wait again, at the head of the rotation. */
void queue_put_back(struct request *request);

/* The next job to start, or NULL; and taking it, at a cost to its client's turn. */
struct request *queue_peek(const struct pool *pool);
void queue_take(struct pool *pool, uint32_t cost);

/* Answers the client's waiting jobs with OVERLOADED. */
void queue_refuse(struct client *client, const char *cause);

/* Refuses what is past max_queue or queue_timeout. Call it after dispatch. */
void queue_enforce_limits(struct pool *pool);
