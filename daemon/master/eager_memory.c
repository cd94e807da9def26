#include "daemon/master/eager_memory.h"

#include "daemon/runtimes/build.h"
#include "daemon/util/process.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_line_starting(const char *path, const char *start, char *line, int size)
{
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, size, file))
        found = strncmp(line, start, strlen(start)) == 0;
    if (file)
        fclose(file);
    return found;
}

/* The lowest memory.max on the way from this process's cgroup to the root. */
static uint64_t cgroup_limit(void)
{
    char group[PATH_MAX], path[PATH_MAX + 32], value[32];
    uint64_t lowest = UINT64_MAX;
    if (!read_line_starting("/proc/self/cgroup", "0::", group, sizeof group))
        return lowest;
    for (char *end = strchrnul(group, '\n'); end; end = strrchr(group, '/')) {
        *end = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", group + strlen("0::"));
        uint64_t limit =
            read_line_starting(path, "", value, sizeof value) ? strtoull(value, NULL, 10) : 0;
        if (limit && limit < lowest)
            lowest = limit;
    }
    return lowest;
}

bool eager_memory_check(const struct conf *conf, uint64_t dataset_bytes)
{
    uint64_t room = process_read_sizes("/proc/meminfo",
                                       (const char *const[]){"MemAvailable:", "SwapFree:", NULL});
    uint64_t limit = cgroup_limit();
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
                              process_describe_bytes(dataset_bytes).text,
                              process_describe_bytes(needed).text,
                              process_describe_bytes(room).text);
        room -= needed;
    }
    return true;
}
