#include "daemon/broker/life/health.h"

#include "daemon/broker/life/pool.h"
#include "daemon/broker/life/reload.h"

#include <stdio.h>

const char *health_find_fault(void)
{
    static char fault[128];
    if (reload.state == RELOAD_STOPPING)
        return "stopping";
    const struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        if (pool->state == POOL_OPEN && !pool->endpoint.can_serve(&pool->endpoint)) {
            snprintf(fault, sizeof fault, "[pool:%s] cannot serve", pool->settings->name);
            return fault;
        }
    return NULL;
}

const char *health_explain(void)
{
    if (reload.state == RELOAD_STOPPING)
        return NULL;
    if (!reload.serving)
        return reload.last_failure ?: "the dataset is being built";
    const struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        if (pool->crew && !worker_set_can_serve(&pool->crew->workers))
            return pool->crew->workers.deaths.start_failure;
    return NULL;
}
