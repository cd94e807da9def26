#include "daemon/worker/sandbox.h"

#include "daemon/crash/capture.h"
#include "daemon/crash/sampler.h"
#include "daemon/runtimes/build.h"
#include "daemon/util/process.h"
#include "daemon/worker/sandbox_clone.h"
#include "daemon/worker/sandbox_learn.h"
#include "daemon/worker/sandbox_paths.h"
#include "daemon/worker/sandbox_rules.h"
#include "daemon/worker/scratch.h"
#include "daemon/worker/system_calls.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct sandbox {
    struct sock_fprog filter;
    struct sandbox_lessons *lessons; /* of a pool that learns */
};

static struct sandbox *sandboxes; /* by pool */

static bool prepare_pool(struct sandbox *sandbox, const struct conf_pool *pool,
                         bool has_interpreter)
{
    int error = sandbox_rules_compile(pool, has_interpreter, &sandbox->filter);
    if (error)
        return build_fail("cannot compile the sandbox's filter: %s", strerror(-error));
    if (!scratch_prepare(pool))
        return false;
    if (pool->sandbox == CONF_SANDBOX_LEARN)
        return (sandbox->lessons = sandbox_learn_prepare()) != NULL;
    return sandbox_paths_check(pool);
}

bool sandbox_prepare(const struct conf *conf, bool has_interpreter)
{
    for (size_t i = 0; i < conf->pool_count; i++) {
        if (!conf->pools[i].sandbox)
            continue;
        sandboxes = sandboxes ?: buffer_must(calloc(conf->pool_count, sizeof *sandboxes));
        if (!prepare_pool(&sandboxes[i], &conf->pools[i], has_interpreter))
            return false;
    }
    if (!sandboxes)
        return true;
    system_calls_load();
    /* Without TZ, glibc looks at the zone's file again in each mktime and localtime. */
    setenv("TZ", ":/etc/localtime", false);
    tzset();
    return true;
}

/* The filter knows a job's file by its descriptor's number, which is 0 outside a sandbox. */
static int file_number;

void sandbox_expect_file(void)
{
    /* A new descriptor takes the lowest free number, so those that jobs have freed are taken up. */
    for (int fd; file_number && (fd = dup(PROCESS_SOCKET_FD)) >= 0;)
        if (fd >= file_number) {
            close(fd);
            break;
        }
}

/* Puts this worker's own numbers in place of those that the filter was compiled with. */
static void fill_in(const struct sock_fprog *filter)
{
    uint32_t pid = (uint32_t)getpid();
    file_number = dup(PROCESS_SOCKET_FD);
    close(file_number);
    for (struct sock_filter *step = filter->filter; step < filter->filter + filter->len; step++)
        if (step->k == SANDBOX_OWN_PID)
            step->k = pid;
        else if (step->k == SANDBOX_OWN_SOCKET)
            step->k = PROCESS_SOCKET_FD;
        else if (step->k == SANDBOX_OWN_FILE)
            step->k = (uint32_t)file_number;
}

bool sandbox_enter(const struct conf *conf, const struct conf_pool *pool)
{
    const struct sandbox *own = &sandboxes[pool - conf->pools];
    /* What the start hooks wrote could not be flushed later. */
    fflush(NULL);
    capture_open();
    fill_in(&own->filter);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
        return build_fail("cannot enter the sandbox: %s", strerror(errno));
    if (own->lessons) {
        sampler_start(pool);
        return sandbox_learn_start(own->lessons, &own->filter);
    }

    /* The sandbox leaves a worker no way out but its socket. So it loses the memory that it shares
     * with pools that learn, and its standard output and error become copies of /dev/null. */
    for (size_t i = 0; i < conf->pool_count; i++)
        if (sandboxes[i].lessons)
            sandbox_learn_unmap(sandboxes[i].lessons);
    dup2(STDIN_FILENO, STDOUT_FILENO);
    dup2(STDIN_FILENO, STDERR_FILENO);
    if (!sandbox_paths_restrict(pool))
        return false;
    /* Only a thread that starts now is bound by both Landlock and the filter. */
    sampler_start(pool);
    long result =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &own->filter);
    if (result != 0)
        return build_fail("cannot enter the sandbox: %s",
                          result < 0 ? strerror(errno) : "a thread has a filter of its own");
    if (!sandbox_rules_list_any(pool, "clone clone3"))
        sandbox_clone_forbid();
    return true;
}
