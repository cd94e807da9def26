#include "daemon/worker/worker.h"

#include "allocator/heap.h"
#include "conf/confinement.h"
#include "daemon/crash/report.h"
#include "daemon/crash/sampler.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/http/applications.h"
#include "daemon/runtimes/interpreter.h"
#include "daemon/util/clock.h"
#include "daemon/util/lineage.h"
#include "daemon/util/process.h"
#include "daemon/util/signals.h"
#include "daemon/worker/http_jobs.h"
#include "daemon/worker/loop.h"
#include "daemon/worker/sandbox.h"
#include "daemon/worker/scratch.h"
#include "ipc/message.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

static void leave_master(const struct worker_heritage *heritage, struct channel *channel)
{
    if (dup3(heritage->socket, PROCESS_SOCKET_FD, O_CLOEXEC) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != heritage->master)
        _exit(1);
    report_as_worker();
    if (!channel_attach(channel, heritage->channel))
        report_fatal("cannot map its channel to the broker");
    close(heritage->socket);
    close(heritage->channel);

    /* Its descendants are ended with it: at once by their group, and otherwise by their lineage. */
    setpgid(0, 0);
    lineage_mark(LINEAGE_WORKER);
    prctl(PR_SET_NAME, "brood-worker");
    signals_unblock_all();
}

static void reseed_libc(void)
{
    struct {
        unsigned random;
        unsigned short rand48[3];
    } seed;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        report_fatal("the kernel gives no random bytes");
    srandom(seed.random);
    seed48(seed.rand48);
}

/* The broker may not open this file, which it needs to enforce max_memory. */
static void show_memory(void)
{
    int smaps[MESSAGE_FDS] = {open("/proc/self/smaps", O_RDONLY | O_CLOEXEC), -1};
    if (smaps[0] < 0 ||
        !message_send(PROCESS_SOCKET_FD, (struct message){.type = MESSAGE_MEMORY}, NULL, smaps))
        report_fatal("cannot show the broker its /proc/self/smaps, which max_memory needs");
    message_close_fds(smaps);
}

/* The kernel tells only the peak cheaply. That is close to the present size unless the start has
 * taken much memory, of which it may have given any part back. */
static uint64_t known_size(const struct rusage *before, const struct rusage *after, uint64_t limit)
{
    uint64_t peak = (uint64_t)after->ru_maxrss << 10, first = (uint64_t)before->ru_maxrss << 10;
    return peak - first <= limit / 64 ? peak : 0;
}

void worker_main(const struct worker_heritage *heritage)
{
    const struct conf_pool *pool = heritage->pool;
    struct message ready = {.type = MESSAGE_READY};
    ready.ready.fork_ns = clock_ns() - heritage->before_fork_ns - heap_stats().rekey_ns;

    struct rusage before, usage;
    getrusage(RUSAGE_SELF, &before);
    struct channel channel;
    leave_master(heritage, &channel);
    heap_finish_rekey();
    reseed_libc();
    job_allow(pool->jobs, pool->sandbox == CONF_SANDBOX_YES);
    interpreter_join_pool(pool);
    if (!heritage->is_renewed || !scratch_make(pool) || !build_run_hooks(BUILD_WORKER_START))
        report_fatal(confinement_explain(build_failure()));
    if (pool->max_memory)
        show_memory();
    if (pool->sandbox && !sandbox_enter(heritage->conf, pool))
        report_fatal(confinement_explain(build_failure()));
    sampler_start(pool);

    getrusage(RUSAGE_SELF, &usage);
    ready.ready.faults = (uint64_t)(usage.ru_minflt + usage.ru_majflt);
    ready.ready.resident_bytes = known_size(&before, &usage, pool->max_memory);
    ready.ready.rekey_ns = heap_stats().rekey_ns;
    ready.ready.start_ns = clock_ns() - heritage->before_fork_ns;
    message_send(PROCESS_SOCKET_FD, ready, NULL, NULL);
    const struct job_type *application = NULL;
    if (pool->protocol == CONF_PROTOCOL_HTTP)
        application = pool->application ? applications_mount(pool->application, pool->script_name)
                                        : http_jobs_application(heritage->conf);
    loop_run(&channel, heritage->conf, application);
}
