#include "daemon/master/dataset.h"

#include "allocator/heap.h"
#include "daemon/crash/stack.h"
#include "daemon/master/eager_memory.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/job.h"
#include "daemon/runtimes/pin.h"
#include "daemon/runtimes/sources.h"
#include "daemon/util/clock.h"
#include "daemon/util/process.h"
#include "daemon/worker/sandbox.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool prepare_pools(const struct conf *conf)
{
    bool wants_sandbox = false;
    for (size_t i = 0; i < conf->pool_count; i++) {
        const struct conf_pool *pool = &conf->pools[i];
        wants_sandbox |= pool->sandbox;
        for (char **pattern = pool->jobs; pattern && *pattern; pattern++)
            if (!job_pattern_matches(*pattern))
                return build_fail("%s:%u: \"jobs\" in [pool:%s] lists \"%s\", but no job has that "
                                  "name",
                                  conf->path, pool->line, pool->name, *pattern);
    }
    stack_prepare();
    return !wants_sandbox || sandbox_prepare();
}

static bool check_threads(void)
{
    /* The folder has a link for each thread, and two more. A joined thread takes a moment to go. */
    struct stat tasks;
    for (int tries = 0; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3; tries++) {
        if (tries == 250)
            return build_fail("the build left threads running (%d), which no forked worker would "
                              "have; join them before the build returns",
                              (int)tasks.st_nlink - 3);
        usleep(1000);
    }
    return true;
}

bool dataset_build(const struct conf *conf, struct message_built *built)
{
    uint64_t began = clock_ns();
    heap_use_huge_pages(conf->huge_pages);
    if (chdir(conf->folder) < 0)
        return build_fail("cannot enter %s: %s", conf->folder, strerror(errno));
    if (!job_register_builtins() || !table_build_all(conf) || !module_build_all(conf) ||
        !script_build_all(conf) || !program_build_all(conf) || !prepare_pools(conf) ||
        !build_run_hooks(BUILD_BEFORE_FREEZE) || !check_threads())
        return false;
    pin_libraries();
    /* Else every worker would write what is buffered. */
    fflush(NULL);
    built->build_ns = clock_ns() - began;

    build_step("heap", "freeze");
    if (heap_freeze() < 0)
        return build_fail("cannot freeze the heap: %s", strerror(errno));
    built->freeze_ns = clock_ns() - began - built->build_ns;
    built->huge_bytes = heap_stats().huge_bytes;
    if (conf->heap == CONF_HEAP_SYSTEM) {
        built->shared_bytes = process_private_bytes(getpid());
        return true;
    }
    built->shared_bytes = heap_stats().frozen_bytes;
    return eager_memory_check(conf, built->shared_bytes);
}
