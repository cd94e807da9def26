/* A pool as clients know it, across reloads: its connections, its queue and its counters. */
#pragma once

#include "daemon/broker/client.h"

struct generation;

#define POOL_CLOSING_CAUSE "the pool is shutting down"

struct pool {
    TAILQ_ENTRY(pool) in_all;
    struct conf_pool conf; /* owns `name` and `listen`; its other pointers are NULL */
    struct crew *crew;     /* NULL while no generation serves */
    struct client_list clients, rotation;
    size_t client_count, rotation_count, waiting;
    uint32_t turn_ns; /* what the first of the rotation has used of its turn */
    bool has_newcomers;
    double joined_at, expired_at;

    /* A pool that is stopped or removed answers the jobs that it has been sent, and is then freed.
     */
    bool closing, drained, hurried, aborted;
    double closed_at;

    struct metrics metrics;
    uint64_t past_starts, past_deaths; /* of the workers of its earlier crews */
    ev_timer timer;
};

TAILQ_HEAD(pool_list, pool);
extern struct pool_list pools;

/* Gives each of the generation's crews a pool: the one on its socket, else the one of its name,
 * else a new one. The other pools close. */
void pool_adopt(struct generation *generation);

/* Parts the pool from its crew, which keeps the jobs that must not run on newer data. */
void pool_release_crew(struct pool *pool);

/* Whether it has a worker, or had one and is not failing to start the next. */
bool pool_can_serve(const struct pool *pool);

void pool_join(struct pool *pool, struct client *client);
void pool_leave(struct pool *pool, struct client *client);

/* Refuses what is over the queue's limits, and moves closing pools along. */
void pool_tend_all(void);

void pool_close_all(void);
void pool_abort_all(void); /* closing pools wait no longer */
bool pool_none_left(void);
