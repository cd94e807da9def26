#include "daemon/broker/dispatch.h"

#include "daemon/broker/allowance.h"
#include "daemon/broker/batch.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/queue.h"

static struct request *peek(struct crew *crew)
{
    /* Leftovers hold a whole generation up, so they do not wait for a client to read. */
    while (crew->leftover_count) {
        const struct client *client = TAILQ_FIRST(&crew->leftovers)->client;
        if (client->gone)
            request_reply(crew_take_leftover(crew), NULL, 0);
        else if (allowance_is_flooded(client))
            request_fail(
                crew_take_leftover(crew), OUTCOME_OVERLOADED,
                "unread replies have filled max_client_buffer or max_total_buffer during a reload");
        else
            return TAILQ_FIRST(&crew->leftovers);
    }
    return crew->pool ? queue_peek(crew->pool) : NULL;
}

/* The work that is ahead of a job given to this busy child. One that is overdue has more than was
 * thought. */
static uint64_t work_ahead(const struct child *child)
{
    uint64_t running_ns = (uint64_t)((broker.now - child->since) * 1e9);
    return running_ns > child->batch.load ? running_ns : child->batch.load;
}

static struct child *choose(struct crew *crew, const struct request *request)
{
    struct child *lightest = NULL, *child;
    uint64_t least = POLICY_MAX_LOAD_NS;
    TAILQ_FOREACH (child, &crew->busy, in_state)
        if (work_ahead(child) < least && batch_can_take(child, request)) {
            lightest = child;
            least = work_ahead(child);
        }
    if (least < POLICY_SHARE_NS)
        return lightest;
    if (!TAILQ_EMPTY(&crew->idle) && crew->busy_count < crew->conf->max_workers)
        return TAILQ_FIRST(&crew->idle);
    if (!crew->demand)
        crew->demand =
            crew->busy_count + crew->leftover_count + (crew->pool ? crew->pool->waiting : 0);
    return lightest;
}

/* Gives the child one share of the work, starting with `request`. */
static void fill(struct crew *crew, struct child *child, struct request *request)
{
    uint64_t goal = child->batch.load + POLICY_SHARE_NS;
    do {
        uint32_t known = crew->costs[request->name_hash % CREW_COST_SLOTS];
        /* Copying takes about a nanosecond for four bytes. */
        request->cost = (known ?: POLICY_UNKNOWN_NS) + request->size / 4;
        if (crew->leftover_count)
            crew_take_leftover(crew);
        else
            queue_take(crew->pool, request->cost);
        batch_add(child, request);
    } while (child->batch.load < goal && (request = peek(crew)) && batch_can_take(child, request));
    batch_send(child);
}

void dispatch_run(struct crew *crew)
{
    crew->demand = 0;
    struct child *child;
    for (struct request *request; (request = peek(crew)) && (child = choose(crew, request));)
        fill(crew, child, request);
}
