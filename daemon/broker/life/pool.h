/* A pool as clients know it, across reloads. It ties an endpoint, with its connections and its
 * queue, to the crew of the generation that serves.
 *
 *     OPEN -> CLOSING -> DRAINING -> ABORTED
 *
 * A pool that is stopped or removed answers the jobs that it has been sent, and is freed with its
 * last connection. */
#pragma once

#include "daemon/broker/front/connection.h"
#include "daemon/broker/front/http_site.h"
#include "daemon/broker/life/generation.h"

enum pool_state {
    POOL_OPEN,
    POOL_CLOSING,  /* a client that has just connected may still send its job */
    POOL_DRAINING, /* later jobs are refused */
    POOL_ABORTED,  /* every job has failed, and the next pass hangs up */
};

/* crew != NULL  <=>  one lane is open on endpoint.queue, and it is that crew's */
struct pool {
    TAILQ_ENTRY(pool) in_all;
    enum pool_state state;
    struct endpoint endpoint;
    struct http_site site;   /* of use if the endpoint points to it */
    const struct conf *conf; /* held: the last that had this pool */
    const struct conf_pool *settings;
    struct crew *crew;
    double closed_at;
    uint64_t past_starts, past_deaths; /* of the workers of its earlier crews */
    ev_timer timer;
};

/* The open ones are in the order of the file. */
TAILQ_HEAD(pool_list, pool);
extern struct pool_list pools;

/* Gives each of the generation's crews a pool: the one on its socket, else the one of its name,
 * else a new one. A pool keeps its protocol for life. The other pools close. */
void pool_adopt(struct generation *generation);

/* Parts the pools from this generation's crews, or from any if it is NULL. */
void pool_release_crews(const struct generation *generation);

/* Refuses what is past the queues' limits, and moves closing pools along. While a build
 * `is_awaited`, waiting for it does not count toward queue_timeout. */
void pool_tend_all(bool build_is_awaited);

void pool_close_all(void);

/* From now on, closing pools do not wait for their jobs. */
void pool_hurry_all(void);
