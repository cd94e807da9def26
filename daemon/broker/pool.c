#include "daemon/broker/pool.h"

#include "daemon/broker/crew.h"
#include "daemon/broker/generation.h"
#include "daemon/broker/listener.h"
#include "daemon/broker/queue.h"

#include <stdlib.h>
#include <strings.h>

/* How long a client that has just connected has to send its job to a closing pool. */
#define GRACE_SECONDS 0.1

struct pool_list pools = TAILQ_HEAD_INITIALIZER(pools);

static struct pool *create(void)
{
    struct pool *pool = buffer_must(calloc(1, sizeof *pool));
    TAILQ_INIT(&pool->clients);
    TAILQ_INIT(&pool->rotation);
    ev_init(&pool->timer, broker_wake);
    TAILQ_INSERT_TAIL(&pools, pool, in_all);
    return pool;
}

static void forget_conf(struct pool *pool)
{
    free(pool->conf.name);
    free(pool->conf.listen);
}

static void begin_closing(struct pool *pool)
{
    if (!pool->closing)
        pool->closed_at = broker.now;
    pool->closing = true;
}

void pool_release_crew(struct pool *pool)
{
    struct crew *crew = pool->crew;
    if (!crew)
        return;
    pool->crew = NULL;
    crew->pool = NULL;
    pool->past_starts += crew->spawned;
    pool->past_deaths += crew->deaths;
    struct client *client;
    TAILQ_FOREACH (client, &pool->clients, in_pool) {
        for (const struct request *first;
             (first = TAILQ_FIRST(&client->waiting)) && first->offset < client->handed_until;)
            crew_keep(crew, request_take(client));
        if (!client->gone && client->group.state == GROUP_RUNNING &&
            client->parsed < client->handed_until)
            crew_pin(crew, client);
        queue_review(client);
    }
}

static bool is_claimed(const struct pool *pool, const struct generation *generation)
{
    return pool->crew && pool->crew->generation == generation;
}

static void assign(struct pool *pool, struct crew *crew)
{
    if (pool->crew != crew)
        pool_release_crew(pool);
    pool->crew = crew;
    crew->pool = pool;
    forget_conf(pool);
    pool->conf = *crew->conf;
    pool->conf.name = buffer_must(strdup(crew->conf->name));
    pool->conf.listen = buffer_must(strdup(crew->conf->listen));
    pool->conf.listen_group = NULL;
    pool->conf.jobs = NULL;
    /* This keeps the list in the order of the file. */
    TAILQ_REMOVE(&pools, pool, in_all);
    TAILQ_INSERT_TAIL(&pools, pool, in_all);
}

static struct pool *find_unclaimed(const char *name, const struct generation *generation)
{
    struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        if (!pool->closing && !is_claimed(pool, generation) && !strcasecmp(pool->conf.name, name))
            break;
    return pool;
}

void pool_adopt(struct generation *generation)
{
    struct crew *crews = generation->crews, *end = crews + generation->conf->pool_count;
    struct pool *pool;
    for (struct crew *crew = crews; crew < end; crew++)
        if ((pool = listener_pool(crew->conf->listen)))
            assign(pool, crew);
    for (struct crew *crew = crews; crew < end; crew++) {
        pool = crew->pool ?: find_unclaimed(crew->conf->name, generation);
        assign(pool ?: create(), crew);
    }
    TAILQ_FOREACH (pool, &pools, in_all)
        if (!is_claimed(pool, generation))
            begin_closing(pool);
}

bool pool_can_serve(const struct pool *pool)
{
    const struct crew *crew = pool->crew;
    return crew && crew->readied &&
           (!crew->failed_starts || crew->busy_count || !TAILQ_EMPTY(&crew->idle));
}

void pool_join(struct pool *pool, struct client *client)
{
    TAILQ_INSERT_TAIL(&pool->clients, client, in_pool);
    pool->client_count++;
    pool->joined_at = broker.now;
}

void pool_leave(struct pool *pool, struct client *client)
{
    TAILQ_REMOVE(&pool->clients, client, in_pool);
    if (!--pool->client_count && pool->closing)
        broker_hurry();
}

/* The first call fails every job. Their replies are written in that turn, and the next hangs up. */
static void abort_clients(struct pool *pool)
{
    struct client *client;
    pool_release_crew(pool);
    generation_abort_jobs(pool, "was killed since its pool could wait no longer to shut down");
    TAILQ_FOREACH (client, &pool->clients, in_pool) {
        if (pool->aborted)
            client_close(client);
        else
            queue_refuse(client, POOL_CLOSING_CAUSE);
    }
    pool->aborted = true;
    broker_hurry();
}

static void tend_closing(struct pool *pool)
{
    struct client *client;
    double grace = pool->joined_at + GRACE_SECONDS - broker.now;
    if (!pool->drained && grace > 0) {
        broker_wake_within(&pool->timer, grace);
    } else if (!pool->drained) {
        pool->drained = true;
        TAILQ_FOREACH (client, &pool->clients, in_pool)
            client_drain(client);
    }
    while (!pool->crew && (client = TAILQ_FIRST(&pool->rotation)))
        queue_refuse(client, POOL_CLOSING_CAUSE);

    double left = pool->closed_at + broker.conf->stop_timeout - broker.now;
    if (pool->hurried || (broker.conf->stop_timeout && left <= 0))
        abort_clients(pool);
    else if (broker.conf->stop_timeout)
        broker_wake_within(&pool->timer, left);
}

static void destroy(struct pool *pool)
{
    pool_release_crew(pool);
    ev_timer_stop(EV_DEFAULT_UC, &pool->timer);
    TAILQ_REMOVE(&pools, pool, in_all);
    forget_conf(pool);
    free(pool);
    broker_hurry();
}

void pool_tend_all(void)
{
    for (struct pool *pool = TAILQ_FIRST(&pools), *next; pool; pool = next) {
        next = TAILQ_NEXT(pool, in_all);
        queue_enforce_limits(pool);
        if (pool->closing && !pool->client_count)
            destroy(pool);
        else if (pool->closing)
            tend_closing(pool);
    }
}

void pool_close_all(void)
{
    struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        begin_closing(pool);
}

void pool_abort_all(void)
{
    struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        pool->hurried = true;
}

bool pool_none_left(void)
{
    return TAILQ_EMPTY(&pools);
}
