#include "daemon/broker/queue.h"

#include "daemon/broker/allowance.h"
#include "daemon/broker/crew.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/succession.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static bool can_start_a_job(const struct client *client)
{
    const struct request *first = TAILQ_FIRST(&client->waiting);
    /* Held replies wait for the first request, so they must not hold it back. */
    return first && !allowance_is_choked(
                        client, first == STAILQ_FIRST(&client->requests) ? 0 : client->held);
}

void queue_review(struct client *client)
{
    struct pool *pool = client->pool;
    if (client->in_line == can_start_a_job(client))
        return;
    client->in_line = !client->in_line;
    if (client->in_line) {
        TAILQ_INSERT_TAIL(&pool->rotation, client, in_rotation);
        pool->rotation_count++;
        pool->has_newcomers = true;
        client->waiting_since = broker.now;
    } else {
        TAILQ_REMOVE(&pool->rotation, client, in_rotation);
        pool->rotation_count--;
    }
}

void queue_put_back(struct request *request)
{
    struct client *client = request->client;
    request_wait(request);
    queue_review(client);
    if (client->in_line) {
        TAILQ_REMOVE(&client->pool->rotation, client, in_rotation);
        TAILQ_INSERT_HEAD(&client->pool->rotation, client, in_rotation);
    }
}

struct request *queue_peek(const struct pool *pool)
{
    const struct client *client = TAILQ_FIRST(&pool->rotation);
    return client ? TAILQ_FIRST(&client->waiting) : NULL;
}

void queue_take(struct pool *pool, uint32_t cost)
{
    struct client *client = TAILQ_FIRST(&pool->rotation);
    request_take(client);
    pool->turn_ns += cost;
    if (!TAILQ_EMPTY(&client->waiting) && pool->turn_ns < POLICY_TURN_NS)
        return;
    pool->turn_ns = 0;
    TAILQ_REMOVE(&pool->rotation, client, in_rotation);
    TAILQ_INSERT_TAIL(&pool->rotation, client, in_rotation);
    queue_review(client);
}

void queue_refuse(struct client *client, const char *cause)
{
    while (!TAILQ_EMPTY(&client->waiting))
        request_fail(request_take(client), OUTCOME_OVERLOADED, cause);
    queue_review(client);
}

/* Only clients that wait for their first job to start count, and the latest of them are refused. */
static void enforce_length(struct pool *pool)
{
    char cause[160];
    snprintf(cause, sizeof cause, "the queue of [pool:%s] is full (max_queue = %" PRIu64 ")",
             pool->conf.name, pool->conf.max_queue);
    uint64_t places = pool->conf.max_queue;
    if (pool_can_serve(pool) && pool->crew->busy_count < pool->conf.max_workers)
        places += pool->conf.max_workers - pool->crew->busy_count;
    for (struct client *client = TAILQ_FIRST(&pool->rotation), *next; client; client = next) {
        next = TAILQ_NEXT(client, in_rotation);
        if (client->served || client->taken)
            continue;
        if (places)
            places--;
        else
            queue_refuse(client, cause);
    }
}

/* A job does not count as waiting while one of its own client runs, nor during a first try at a
 * build. */
static void enforce_timeout(struct pool *pool)
{
    char cause[160];
    snprintf(cause, sizeof cause, "no worker of [pool:%s] was free within queue_timeout (%g s)",
             pool->conf.name, pool->conf.queue_timeout);
    bool is_excused = !pool_can_serve(pool) && succession_is_hopeful();
    for (struct client *client = TAILQ_FIRST(&pool->rotation), *next; client; client = next) {
        next = TAILQ_NEXT(client, in_rotation);
        if (is_excused || client->taken)
            client->waiting_since = broker.now;
        else if (broker.now - client->waiting_since >= pool->conf.queue_timeout)
            queue_refuse(client, cause);
    }
}

void queue_enforce_limits(struct pool *pool)
{
    if (pool->has_newcomers && pool->rotation_count > pool->conf.max_queue)
        enforce_length(pool);
    pool->has_newcomers = false;
    if (!pool->rotation_count || !pool->conf.queue_timeout)
        return;
    double interval = fmin(0.25, pool->conf.queue_timeout / 8);
    if (broker.now - pool->expired_at >= interval) {
        pool->expired_at = broker.now;
        enforce_timeout(pool);
    }
    broker_wake_within(&pool->timer, interval);
}
