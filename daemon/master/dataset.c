#include "daemon/master/dataset.h"

#include "allocator/heap.h"
#include "daemon/crash/stack.h"
#include "daemon/master/descriptors.h"
#include "daemon/master/eager_memory.h"
#include "daemon/master/forking.h"
#include "daemon/master/keeper.h"
#include "daemon/master/threads.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/interpreter.h"
#include "daemon/runtimes/job.h"
#include "daemon/runtimes/pages.h"
#include "daemon/runtimes/pin.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/util/process.h"
#include "daemon/worker/sandbox.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define BUILDER_OF(kind, ...) kind##_build_all,
static bool (*const runtimes[])(const struct conf *conf) = {CONF_RUNTIMES(BUILDER_OF)};

static bool prepare_pools(const struct conf *conf)
{
    for (size_t i = 0; i < conf->pool_count; i++) {
        const struct conf_pool *pool = &conf->pools[i];
        for (char **pattern = pool->jobs; pattern && *pattern; pattern++)
            if (!job_pattern_matches(*pattern))
                return build_fail("%s:%u: \"jobs\" in [pool:%s] lists \"%s\", but no job has that "
                                  "name",
                                  conf->path, pool->line, pool->name, *pattern);
    }
    stack_prepare();
    return sandbox_prepare(conf, interpreter_is_present());
}

bool dataset_build(const struct conf *conf)
{
    heap_use_huge_pages(conf->huge_pages);
    if (!job_register_builtins())
        return false;
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (!runtimes[i](conf))
            return false;
    return build_run_hooks(BUILD_BEFORE_FREEZE) && build_run_hooks(BUILD_FINISH) &&
           prepare_pools(conf);
}

static bool packs_libraries;

static bool freeze_heap(void)
{
    pin_libraries();
    if (packs_libraries)
        pages_pack_libraries();
    return heap_freeze() == 0 || build_fail("cannot freeze the heap: %s", strerror(errno));
}

/* Returns in the copy. */
static bool freeze_in_a_copy(void)
{
    /* A thread that a fork handler starts in the copy must not take the master's signals, and the
     * keeper takes none. */
    sigset_t all, usual;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &usual);
    bool is_frozen = false;
    pid_t copy = forking_fork(HEAP_REKEY_LAZY, freeze_heap, &is_frozen);
    if (copy > 0)
        keeper_become(copy);
    if (copy != 0)
        return build_fail("cannot leave the build's threads behind: %s", strerror(errno));
    sigprocmask(SIG_SETMASK, &usual, NULL);
    return is_frozen;
}

bool dataset_freeze(const struct conf *conf, struct message_built *built)
{
    pid_t builder = getpid();
    enum threads_left threads = threads_settle(conf);
    if (threads == THREADS_REFUSED || !build_run_hooks(BUILD_FREEZE))
        return false;
    build_step("heap", "freeze");
    if (pages_are_worth_packing(conf))
        heap_favour_forks();
    /* Cores, debuggers and profilers need each library mapped from its own file. */
    packs_libraries = pages_are_worth_packing(conf) && !conf->dumpable;
    /* Else every worker would write what is buffered. */
    fflush(NULL);
    if (!(threads == THREADS_NONE ? freeze_heap() : freeze_in_a_copy()))
        return false;
    close(PROCESS_HOST_FD);
    if (!descriptors_survey(builder))
        return false;

    built->huge_bytes = heap_stats().huge_bytes;
    if (conf->heap == CONF_HEAP_SYSTEM) {
        built->shared_bytes = process_private_bytes(getpid());
        return true;
    }
    built->shared_bytes = heap_stats().frozen_bytes;
    return eager_memory_check(conf, built->shared_bytes);
}
