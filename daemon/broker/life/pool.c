#include "daemon/broker/life/pool.h"

#include "daemon/broker/container.h"
#include "daemon/broker/front/http_session.h"
#include "daemon/broker/front/listener.h"
#include "daemon/broker/front/resp_session.h"
#include "daemon/broker/in_force.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

/* How long a client that has just connected has to send its job to a closing pool. */
#define GRACE_SECONDS 0.1

struct pool_list pools = TAILQ_HEAD_INITIALIZER(pools);

static bool is_hurried;

static bool can_serve(const struct endpoint *endpoint)
{
    const struct crew *crew = CONTAINER_OF(endpoint, struct pool, endpoint)->crew;
    return crew && worker_set_can_serve(&crew->workers);
}

static const struct protocol *protocol_of(const struct conf_pool *settings)
{
    return settings->protocol == CONF_PROTOCOL_HTTP ? &http_session_protocol
                                                    : &resp_session_protocol;
}

/* Whether the clients of one can be those of the other. A request that was let in as a visit to an
 * application must not run as a job, for which it might have needed a token. */
static bool are_alike(const struct conf_pool *one, const struct conf_pool *other)
{
    return one->protocol == other->protocol && !one->application == !other->application;
}

static struct pool *create(const struct conf_pool *settings)
{
    struct pool *pool = buffer_must(calloc(1, sizeof *pool));
    connection_init_endpoint(&pool->endpoint, protocol_of(settings), can_serve);
    if (settings->protocol == CONF_PROTOCOL_HTTP)
        pool->endpoint.site = &pool->site;
    ev_init(&pool->timer, events_wake);
    TAILQ_INSERT_TAIL(&pools, pool, in_all);
    return pool;
}

static void begin_closing(struct pool *pool)
{
    if (pool->state != POOL_OPEN)
        return;
    pool->state = POOL_CLOSING;
    pool->closed_at = events_now;
}

static void release_crew(struct pool *pool)
{
    if (!pool->crew)
        return;
    fence_close_lane(&pool->crew->lane);
    pool->past_starts += pool->crew->workers.roster.spawned;
    pool->past_deaths += pool->crew->workers.deaths.total;
    pool->crew = NULL;
}

static bool is_served_by(const struct pool *pool, const struct generation *generation)
{
    return pool->crew && pool->crew->workers.master == &generation->master;
}

void pool_release_crews(const struct generation *generation)
{
    struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        if (!generation || is_served_by(pool, generation))
            release_crew(pool);
}

static void assign(struct pool *pool, struct crew *crew)
{
    release_crew(pool);
    pool->crew = crew;
    fence_open_lane(&crew->lane, &pool->endpoint.queue);
    conf_release(pool->conf);
    pool->conf = conf_hold(crew->workers.conf);
    pool->settings = crew->workers.pool;
    http_site_configure(&pool->site, pool->settings);
}

static struct pool *pool_of(struct queue *queue)
{
    return CONTAINER_OF(queue, struct pool, endpoint.queue);
}

static struct pool *find_unclaimed(const struct conf_pool *settings,
                                   const struct generation *generation)
{
    struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        if (pool->state == POOL_OPEN && !is_served_by(pool, generation) &&
            are_alike(pool->settings, settings) &&
            strcasecmp(pool->settings->name, settings->name) == 0)
            break;
    return pool;
}

void pool_adopt(struct generation *generation)
{
    struct crew *crews = generation->crews, *end = crews + generation->conf->pool_count;
    for (struct crew *crew = crews; crew < end; crew++) {
        struct endpoint *endpoint = listener_endpoint(crew->workers.pool->listen);
        if (endpoint && endpoint->can_serve &&
            are_alike(pool_of(&endpoint->queue)->settings, crew->workers.pool) &&
            !is_served_by(pool_of(&endpoint->queue), generation))
            assign(pool_of(&endpoint->queue), crew);
    }
    struct pool *pool;
    for (struct crew *crew = crews; crew < end; crew++) {
        if (!crew->lane.queue)
            assign(find_unclaimed(crew->workers.pool, generation) ?: create(crew->workers.pool),
                   crew);
        pool = pool_of(crew->lane.queue);
        TAILQ_REMOVE(&pools, pool, in_all);
        TAILQ_INSERT_TAIL(&pools, pool, in_all);
    }
    TAILQ_FOREACH (pool, &pools, in_all)
        if (!is_served_by(pool, generation))
            begin_closing(pool);
}

/* The first call fails every job. Their replies are written in that pass, and the next hangs up. */
static void abort_clients(struct pool *pool)
{
    struct queue *queue = &pool->endpoint.queue;
    release_crew(pool);
    generation_abort_jobs(queue, "was killed since its pool could wait no longer to shut down",
                          CONNECTION_CLOSING_CAUSE);
    if (pool->state == POOL_ABORTED)
        connection_close_all(&pool->endpoint);
    struct backlog *backlog;
    TAILQ_FOREACH (backlog, &queue->backlogs, in_queue)
        queue_refuse(backlog, OUTCOME_OVERLOADED, CONNECTION_CLOSING_CAUSE);
    pool->state = POOL_ABORTED;
    events_hurry();
}

static void tend_closing(struct pool *pool)
{
    double grace = pool->endpoint.joined_at + GRACE_SECONDS - events_now;
    if (pool->state == POOL_CLOSING && grace > 0) {
        events_wake_within(&pool->timer, grace);
    } else if (pool->state == POOL_CLOSING) {
        pool->state = POOL_DRAINING;
        connection_drain_all(&pool->endpoint);
    }
    if (!pool->crew)
        queue_refuse_line(&pool->endpoint.queue, CONNECTION_CLOSING_CAUSE);

    double left = pool->closed_at + in_force->stop_timeout - events_now;
    if (is_hurried || pool->state == POOL_ABORTED || (in_force->stop_timeout && left <= 0))
        abort_clients(pool);
    else if (in_force->stop_timeout)
        events_wake_within(&pool->timer, left);
}

static void destroy(struct pool *pool)
{
    release_crew(pool);
    ev_timer_stop(EV_DEFAULT_UC, &pool->timer);
    connection_free_endpoint(&pool->endpoint);
    http_site_configure(&pool->site, NULL);
    TAILQ_REMOVE(&pools, pool, in_all);
    conf_release(pool->conf);
    free(pool);
    events_hurry();
}

static void enforce_limits(struct pool *pool, bool build_is_awaited)
{
    const struct conf_pool *settings = pool->settings;
    bool serves = can_serve(&pool->endpoint);
    unsigned running = serves ? roster_running(&pool->crew->workers.roster) : settings->max_workers;
    struct queue_limits limits = {
        .pool_name = settings->name,
        .max_queue = settings->max_queue,
        .free_workers = running < settings->max_workers ? settings->max_workers - running : 0,
        .timeout = settings->queue_timeout,
        .is_excused = !serves && build_is_awaited,
    };
    double delay = queue_enforce_limits(&pool->endpoint.queue, &limits);
    if (delay < INFINITY)
        events_wake_within(&pool->timer, delay);
}

void pool_tend_all(bool build_is_awaited)
{
    for (struct pool *pool = TAILQ_FIRST(&pools), *next; pool; pool = next) {
        next = TAILQ_NEXT(pool, in_all);
        enforce_limits(pool, build_is_awaited);
        if (pool->state != POOL_OPEN && !pool->endpoint.connection_count)
            destroy(pool);
        else if (pool->state != POOL_OPEN)
            tend_closing(pool);
    }
}

void pool_close_all(void)
{
    struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        begin_closing(pool);
}

void pool_hurry_all(void)
{
    is_hurried = true;
}
