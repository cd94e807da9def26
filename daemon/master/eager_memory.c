#include "daemon/master/eager_memory.h"

#include "conf/cgroup.h"
#include "daemon/runtimes/build.h"
#include "daemon/util/describe.h"
#include "daemon/util/process.h"

bool eager_memory_check(const struct conf *conf, uint64_t dataset_bytes)
{
    uint64_t room = process_read_sizes("/proc/meminfo",
                                       (const char *const[]){"MemAvailable:", "SwapFree:", NULL});
    uint64_t limit = cgroup_limit("memory.max");
    limit = limit > dataset_bytes ? limit - dataset_bytes : 0;
    /* Under ProcSubset=pid there is no /proc/meminfo. */
    if (!room || limit < room)
        room = limit;

    for (size_t i = 0; i < conf->pool_count; i++) {
        const struct conf_pool *pool = &conf->pools[i];
        uint64_t needed = pool->rekey == CONF_REKEY_EAGER ? pool->max_workers * dataset_bytes : 0;
        if (needed > room)
            return build_fail("%s:%u: [pool:%s] does not fit in memory: each eager worker copies "
                              "the dataset, and %u workers x %s = %s, but %s is available; use "
                              "rekey = lazy, or fewer workers",
                              conf->path, pool->line, pool->name, pool->max_workers,
                              describe_bytes(dataset_bytes).text, describe_bytes(needed).text,
                              describe_bytes(room).text);
        room -= needed;
    }
    return true;
}
