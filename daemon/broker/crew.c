#include "daemon/broker/crew.h"

#include "daemon/broker/generation.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/queue.h"

enum {
    MAX_UNFORKED = 32,  /* requests that a master has yet to answer */
    MAX_EXITING = 64,   /* beyond twice the pool's size; slow exit hooks must not pile workers up */
    TRIES_TO_START = 3, /* before a generation that does not serve is given up */
    ALWAYS_LOGGED = 32, /* deaths since the last quiet spell */
};

#define LONGEST_BACKOFF 2.0
#define QUIET_SECONDS 10.0

void crew_init(struct crew *crew, struct generation *generation, const struct conf_pool *conf)
{
    *crew = (struct crew){.generation = generation, .conf = conf};
    TAILQ_INIT(&crew->leftovers);
    TAILQ_INIT(&crew->children);
    TAILQ_INIT(&crew->idle);
    TAILQ_INIT(&crew->busy);
    ev_init(&crew->timer, broker_wake);
}

void crew_keep(struct crew *crew, struct request *request)
{
    TAILQ_INSERT_TAIL(&crew->leftovers, request, in_queue);
    crew->leftover_count++;
}

void crew_keep_first(struct crew *crew, struct request *request)
{
    TAILQ_INSERT_HEAD(&crew->leftovers, request, in_queue);
    crew->leftover_count++;
}

struct request *crew_take_leftover(struct crew *crew)
{
    struct request *request = TAILQ_FIRST(&crew->leftovers);
    TAILQ_REMOVE(&crew->leftovers, request, in_queue);
    crew->leftover_count--;
    return request;
}

void crew_pin(struct crew *crew, struct client *client)
{
    if (client->pinned)
        return;
    client->pinned = crew;
    crew->pins++;
    client_touch(client);
    broker_hurry();
}

void crew_unpin(struct client *client)
{
    if (!client->pinned)
        return;
    client->pinned->pins--;
    client->pinned = NULL;
    broker_hurry();
}

static void unpin_all(struct crew *crew)
{
    struct pool *pool;
    struct client *client;
    TAILQ_FOREACH (pool, &pools, in_all)
        TAILQ_FOREACH (client, &pool->clients, in_pool)
            if (client->pinned == crew) {
                crew_unpin(client);
                client->lost_until = client->answered_until;
            }
}

void crew_disband(struct crew *crew, const char *cause)
{
    if (crew->pool)
        pool_release_crew(crew->pool);
    for (struct child *child = TAILQ_FIRST(&crew->children), *next; child; child = next) {
        next = TAILQ_NEXT(child, in_crew);
        child_destroy(child, cause);
    }
    if (crew->pins)
        unpin_all(crew);
    while (crew->leftover_count) {
        struct request *request = crew_take_leftover(crew);
        const struct client *client = request->client;
        /* Newer data is in order only if no later job, and none of its group, has been answered. */
        if (client->generation == crew->generation->number &&
            request->offset >= client->answered_until)
            queue_put_back(request);
        else
            request_fail(request, OUTCOME_OVERLOADED, CREW_LOST_CAUSE);
    }
    ev_timer_stop(EV_DEFAULT_UC, &crew->timer);
}

static unsigned first_workers(const struct crew *crew)
{
    /* Even a pool that idles at zero has to show that it can start one. */
    return policy_workers_wanted(crew->conf, 1);
}

bool crew_is_ready(const struct crew *crew)
{
    return crew->readied >= first_workers(crew);
}

bool crew_is_done(const struct crew *crew)
{
    return !crew->pool && !crew->leftover_count && !crew->pins && !crew->busy_count;
}

bool crew_count_death(struct crew *crew, bool backs_off)
{
    crew->deaths++;
    if (broker.now - crew->died_at > QUIET_SECONDS)
        crew->recent_deaths = 0;
    crew->died_at = broker.now;
    crew->recent_deaths++;
    if (backs_off) {
        if (broker.now - crew->failed_at > QUIET_SECONDS)
            crew->failures = 0;
        crew->failed_at = broker.now;
        crew->failures++;
        return policy_worth_logging(crew->failures);
    }
    return crew->recent_deaths <= ALWAYS_LOGGED || policy_worth_logging(crew->recent_deaths);
}

void crew_start_failed(struct crew *crew, const char *cause)
{
    crew->failed_starts++;
    if (crew->failed_starts >= TRIES_TO_START && crew->generation->state != GENERATION_SERVING &&
        !crew->busy_count)
        generation_fail(crew->generation, "[pool:%s] cannot start: %s", crew->conf->name, cause);
}

void crew_start_succeeded(struct crew *crew)
{
    crew->readied++;
    crew->failures -= crew->failed_starts < crew->failures ? crew->failed_starts : crew->failures;
    crew->failed_starts = 0;
}

static unsigned wanted(const struct crew *crew)
{
    if (crew->generation->state == GENERATION_DRAINING && !crew->demand)
        return 0;
    if (crew->generation->state == GENERATION_STARTING && !crew_is_ready(crew))
        return first_workers(crew);
    return policy_workers_wanted(crew->conf, crew->demand);
}

static bool may_spawn(struct crew *crew)
{
    /* An eager worker holds a copy of the dataset, so none is forked ahead of its turn. */
    if (crew->conf->rekey == CONF_REKEY_EAGER && crew->child_count >= crew->conf->max_workers)
        return false;
    if (crew->child_count - crew->serving_count >= 2 * crew->conf->max_workers + MAX_EXITING)
        return false;
    double wait = crew->failed_at + policy_backoff(crew->failures, LONGEST_BACKOFF) - broker.now;
    if (wait > 0)
        broker_wake_within(&crew->timer, wait);
    return wait <= 0 && crew->generation->unforked < MAX_UNFORKED &&
           !(crew->failed_starts && crew->starting_count);
}

/* One worker a turn, and the next no sooner than it too has been idle for long enough. */
static void shrink(struct crew *crew)
{
    struct child *oldest = TAILQ_LAST(&crew->idle, child_list);
    if (!oldest || crew->serving_count <= crew->conf->min_workers)
        return;
    double wait = oldest->since + crew->conf->idle_timeout - broker.now;
    bool only_showed_it_can_start = oldest->ordinal == 0 && !oldest->jobs;
    if (wait <= 0 || only_showed_it_can_start)
        child_retire(oldest);
    else
        broker_wake_within(&crew->timer, wait);
}

void crew_tend(struct crew *crew)
{
    if (crew->generation->state == GENERATION_DRAINING && crew_is_done(crew)) {
        for (struct child *child = TAILQ_FIRST(&crew->children); child;
             child = TAILQ_NEXT(child, in_crew))
            child_retire(child);
        return;
    }
    while (crew->serving_count < wanted(crew) && may_spawn(crew))
        child_spawn(crew);
    if (crew->generation->state == GENERATION_SERVING)
        shrink(crew);
}
