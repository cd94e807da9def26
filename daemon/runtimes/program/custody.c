#include "daemon/runtimes/program/custody.h"

#include "daemon/util/lineage.h"
#include "daemon/util/process.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static mode_t daemons_umask;

void custody_prepare(void)
{
    daemons_umask = umask(0);
    umask(daemons_umask);
}

struct custody custody_begin(void)
{
    struct custody custody = {.umask = umask(daemons_umask)};
    /* If a job has ignored the signal, or handles it, the program's status would be lost. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &custody.on_child);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    lineage_mark(LINEAGE_PROGRAM);
    return custody;
}

/* The worker's other children are those that its modules and scripts have started. */
static void end_if_programs(pid_t child, void *has_ended_one)
{
    if (lineage_of(child).role != LINEAGE_PROGRAM)
        return;
    process_kill(child);
    if (TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) == child)
        *(bool *)has_ended_one = true;
}

static bool has_children(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void custody_end(const struct custody *custody)
{
    lineage_mark(LINEAGE_WORKER);
    /* Each one that ends hands its own children to the worker. */
    for (bool has_ended_one = true; has_ended_one && has_children();) {
        has_ended_one = false;
        process_each_child(getpid(), end_if_programs, &has_ended_one);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    sigaction(SIGCHLD, &custody->on_child, NULL);
    umask(custody->umask);
}
