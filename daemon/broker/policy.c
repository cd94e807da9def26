#include "daemon/broker/policy.h"

#include <math.h>

#define FILL_BYTES_A_SECOND 8e9

uint32_t policy_learn_cost(uint32_t known, uint32_t measured)
{
    /* Beyond this all costs mean the same, and a cap lets one outlier be forgotten soon. */
    if (measured > 2 * POLICY_UNKNOWN_NS)
        measured = 2 * POLICY_UNKNOWN_NS;
    uint32_t cost = known ? (7 * known + measured) / 8 : measured;
    return cost ? cost : 1;
}

unsigned policy_workers_wanted(const struct conf_pool *pool, size_t demand)
{
    if (demand > pool->max_workers)
        return pool->max_workers;
    return demand < pool->min_workers ? pool->min_workers : (unsigned)demand;
}

uint64_t policy_quota(const struct conf_pool *pool, uint64_t ordinal)
{
    if (!pool->max_jobs)
        return UINT64_MAX;
    uint64_t step = pool->max_jobs / 2 / pool->max_workers;
    return pool->max_jobs - (ordinal < pool->max_workers ? ordinal * step : 0);
}

double policy_backoff(unsigned failures, double longest)
{
    return failures ? fmin(longest, ldexp(0.01, failures < 30 ? (int)failures : 30)) : 0;
}

bool policy_worth_logging(uint64_t count)
{
    return (count & (count - 1)) == 0;
}

enum policy_memory policy_judge_memory(uint64_t limit, uint64_t growth, uint64_t earlier)
{
    if (growth > limit && growth > earlier + limit / 2)
        return POLICY_MEMORY_KILL;
    return growth > limit / 2 ? POLICY_MEMORY_RETIRE : POLICY_MEMORY_FINE;
}

uint64_t policy_usual_memory(uint64_t limit, uint64_t copied_dataset)
{
    /* Workers retire at half of this: a quarter of the dataset, or 64 MiB if that is more. */
    uint64_t usual = copied_dataset / 2 > 128 << 20 ? copied_dataset / 2 : 128 << 20;
    return copied_dataset && usual < limit ? usual : limit;
}

static double way_to_verdict(uint64_t limit, uint64_t growth)
{
    uint64_t next = growth > limit / 2 ? limit : limit / 2;
    return (double)next - (double)growth;
}

double policy_memory_interval(uint64_t limit, uint64_t growth)
{
    return fmin(0.25, fmax(0.002, way_to_verdict(limit, growth) / FILL_BYTES_A_SECOND));
}

bool policy_must_weigh(uint64_t limit, uint64_t growth, uint64_t suspected)
{
    return (double)suspected > way_to_verdict(limit, growth) / 2;
}
