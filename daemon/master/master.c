#include "daemon/master/master.h"

#include "daemon/crash/report.h"
#include "daemon/master/dataset.h"
#include "daemon/master/fork_server.h"
#include "daemon/master/forking.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/table/table.h"
#include "daemon/util/clock.h"
#include "daemon/util/lineage.h"
#include "daemon/util/process.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The master leads a group, which holds what the build has started. */
static void on_broker_death(int number)
{
    (void)number;
    kill(0, SIGKILL);
}

/* Unlike SIG_IGN, a handler is not passed on to the programs that a job starts. */
static void on_broken_pipe(int number)
{
    (void)number;
}

static void tie_to_broker(void)
{
    struct ucred broker;
    socklen_t size = sizeof broker;
    signal(SIGRTMAX - 2, on_broker_death);
    prctl(PR_SET_PDEATHSIG, SIGRTMAX - 2);
    if (getsockopt(PROCESS_SOCKET_FD, SOL_SOCKET, SO_PEERCRED, &broker, &size) < 0 ||
        broker.pid != getppid() || getpgrp() != getpid()) {
        fputs("brood: only `brood serve` starts a master\n", stderr);
        _exit(2);
    }
    fcntl(PROCESS_SOCKET_FD, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, "brood-master");
    signal(SIGPIPE, on_broken_pipe);
    setlinebuf(stdout);
    report_install();
}

static struct conf *receive_conf(const char *path)
{
    struct stat file;
    char *text = fstat(PROCESS_CONF_FD, &file) < 0
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, PROCESS_CONF_FD, 0);
    if (text == MAP_FAILED)
        report_fatal("the master cannot read its configuration");
    struct conf *conf = conf_parse(path, text, (size_t)file.st_size);
    munmap(text, (size_t)file.st_size);
    close(PROCESS_CONF_FD);
    if (conf->errors)
        report_fatal(conf->errors[0]);
    return conf;
}

/* While it builds, the master is what the kernel kills when memory runs out, so that the generation
 * that serves is spared. The file is opened while the process is still allowed to. */
struct oom_score {
    int fd;
    char usual[16];
};

static struct oom_score raise_oom_score(void)
{
    struct oom_score score = {.fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC)};
    if (read(score.fd, score.usual, sizeof score.usual - 1) > 0)
        dprintf(score.fd, "1000");
    return score;
}

static void restore_oom_score(struct oom_score score)
{
    dprintf(score.fd, "%s", score.usual);
    close(score.fd);
}

/* Workers inherit both halves: none is dumpable, and none, even under root, has the capability that
 * overrides that. */
static void forbid_ptrace(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    prctl(PR_SET_DUMPABLE, 0);
    if (syscall(SYS_capget, &header, sets) < 0 || !(sets->permitted & CAP_TO_MASK(CAP_SYS_PTRACE)))
        return;
    prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE);
    sets->effective &= ~CAP_TO_MASK(CAP_SYS_PTRACE);
    sets->permitted &= ~CAP_TO_MASK(CAP_SYS_PTRACE);
    sets->inheritable &= ~CAP_TO_MASK(CAP_SYS_PTRACE);
    if (syscall(SYS_capset, &header, sets) < 0)
        report_fatal("the master cannot give up CAP_SYS_PTRACE");
}

static void send_progress(const char *step, double fraction)
{
    struct message message = {.type = MESSAGE_PROGRESS,
                              .progress.permille = fraction < 0 ? -1 : (int64_t)(1000 * fraction)};
    message_send(PROCESS_SOCKET_FD, message, step, NULL);
}

static void send_tables(void)
{
    for (size_t i = 0; i < table_count(); i++) {
        struct table_summary table = table_summarize(table_at(i));
        struct message message = {.type = MESSAGE_TABLE,
                                  .table = {i, table.rows, (uint64_t)table.file_time}};
        message_send(PROCESS_SOCKET_FD, message, NULL, NULL);
    }
}

static _Noreturn void give_up(void)
{
    process_end_children();
    report_fatal(build_failure());
}

void master_main(const char *path)
{
    tie_to_broker();
    const struct conf *conf = receive_conf(path);
    struct oom_score score = raise_oom_score();
    forbid_ptrace();
    forking_init();
    /* What the build starts stays below the master, even when it turns itself into a daemon. */
    lineage_found(LINEAGE_BUILD);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    struct message built = {.type = MESSAGE_BUILT};
    uint64_t began = clock_ns();
    build_report_to(send_progress);
    if (!dataset_build(conf))
        give_up();
    restore_oom_score(score);
    built.built.build_ns = clock_ns() - began;
    if (!dataset_freeze(conf, &built.built))
        give_up();
    built.built.freeze_ns = clock_ns() - began - built.built.build_ns;
    build_report_to(NULL);

    send_tables();
    message_send(PROCESS_SOCKET_FD, built, NULL, NULL);
    fork_server_run(conf);
}
