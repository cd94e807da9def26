/* The master of one generation: builds the dataset, then forks and reaps workers for the broker.
 * launch.h says what it is started with. */
#include "conf/confinement.h"
#include "daemon/crash/report.h"
#include "daemon/crash/symbols.h"
#include "daemon/master/dataset.h"
#include "daemon/master/fork_server.h"
#include "daemon/master/forking.h"
#include "daemon/master/try_run.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/interpreter.h"
#include "daemon/runtimes/locales.h"
#include "daemon/runtimes/php/command.h"
#include "daemon/runtimes/python/command.h"
#include "daemon/runtimes/table/table.h"
#include "daemon/util/clock.h"
#include "daemon/util/launch.h"
#include "daemon/util/lineage.h"
#include "daemon/util/process.h"
#include "daemon/util/redis_py.h"
#include "daemon/util/temporaries.h"

#include <brood/host.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* Behind a wrapper script, an interpreter's parent may be that script, which the broker's death
 * ends in the same way. */
static void tie_to_broker(bool is_its_child)
{
    struct ucred broker;
    socklen_t size = sizeof broker;
    signal(SIGRTMAX - 2, on_broker_death);
    prctl(PR_SET_PDEATHSIG, SIGRTMAX - 2);
    if (getsockopt(PROCESS_SOCKET_FD, SOL_SOCKET, SO_PEERCRED, &broker, &size) < 0 ||
        (is_its_child && (broker.pid != getppid() || getpgrp() != getpid())) ||
        !getenv(LAUNCH_INI) || !getenv(LAUNCH_FOLDER)) {
        fputs("brood: only `brood serve` starts a master\n", stderr);
        _exit(2);
    }
    prctl(PR_SET_NAME, "brood-master");
    report_install();
}

static struct conf *receive_conf(void)
{
    struct stat file;
    char *text = fstat(PROCESS_CONF_FD, &file) < 0
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, PROCESS_CONF_FD, 0);
    if (text == MAP_FAILED)
        report_fatal("the master cannot read its configuration");
    size_t size = *(const size_t *)text, pins_start = sizeof size + size;
    struct conf *conf = conf_parse_in(getenv(LAUNCH_FOLDER), getenv(LAUNCH_INI), text + sizeof size,
                                      size, text + pins_start, (size_t)file.st_size - pins_start);
    munmap(text, (size_t)file.st_size);
    if (conf->errors)
        report_fatal(conf->errors[0]);
    return conf;
}

/* Nothing that users' code starts may inherit the library, or mistake itself for a master. */
static void forget_launch(void)
{
    static const char *const variables[] = {"LD_PRELOAD", "BROOD_HEAP", LAUNCH_INI, LAUNCH_FOLDER,
                                            LAUNCH_FILES};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        unsetenv(variables[i]);
    const char *preload = getenv(LAUNCH_PRELOAD);
    if (preload)
        setenv("LD_PRELOAD", preload, true);
    unsetenv(LAUNCH_PRELOAD);

    symbols_load(); /* while the library's descriptor can still be its name */
    close(PROCESS_CONF_FD);
    close(PROCESS_LIBRARY_FD);
    fcntl(PROCESS_SOCKET_FD, F_SETFD, FD_CLOEXEC);
    fcntl(PROCESS_HOST_FD, F_SETFD, FD_CLOEXEC);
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

void brood_host_remove_later(const char *path)
{
    temporaries_hand_over(path);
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

static void send_job_name(const char *name)
{
    message_send(PROCESS_SOCKET_FD, (struct message){.type = MESSAGE_JOB}, name, NULL);
}

static void announce_job(const char *name, const void *conf)
{
    redis_py_warn_of_name(conf, name);
    send_job_name(name);
}

static void send_job_names(const struct conf *conf)
{
    job_each_name(announce_job, conf);
    for (size_t i = 0; i < conf->pool_count; i++)
        if (conf->pools[i].application)
            send_job_name(conf->pools[i].application);
}

/* The broker may not open the maps, by which it tells the dataset from a worker's own memory. */
static void send_built(struct message built)
{
    int maps[MESSAGE_FDS] = {open("/proc/self/maps", O_RDONLY | O_CLOEXEC), -1};
    built.built.pid = (uint64_t)getpid();
    if (maps[0] < 0 || !message_send(PROCESS_SOCKET_FD, built, NULL, maps))
        report_fatal("the master cannot show the broker its /proc/self/maps");
    message_close_fds(maps);
}

static _Noreturn void give_up(void)
{
    process_end_children();
    report_fatal(confinement_explain(build_failure()));
}

/* Returns only in the host that the configuration calls for. */
static void settle_in_host(const struct conf *conf, const struct brood_interpreter *interpreter)
{
    if (chdir(conf->folder) < 0) {
        build_fail("cannot enter %s: %s", conf->folder, strerror(errno));
        give_up();
    }
    if ((conf->python_count || conf->php_count) && !interpreter) {
        const char *files = getenv(LAUNCH_FILES);
        build_fail("%s", conf->php_count ? php_command_exec(conf, files)
                                         : python_command_exec(conf, files));
        give_up();
    }
    build_set_files(getenv(LAUNCH_FILES) ?: "");
    forget_launch();
    if (interpreter && !interpreter_adopt(interpreter))
        give_up();
}

void brood_host_main(const struct brood_interpreter *interpreter)
{
    locales_leave_plain();
    bool is_trying = try_run_detect();
    if (!is_trying)
        tie_to_broker(!interpreter);
    setlinebuf(stdout);
    const struct conf *conf = receive_conf();
    /* LeakSanitizer's `signal` works only after the first malloc. */
    signal(SIGPIPE, on_broken_pipe);
    settle_in_host(conf, interpreter);
    if (is_trying)
        try_run(conf);
    struct oom_score score = raise_oom_score();
    if (!conf->dumpable)
        forbid_ptrace();
    forking_init();
    /* What the build starts stays below the master, even when it turns itself into a daemon. */
    lineage_mark(LINEAGE_BUILD);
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
    built.built.reading_copies = interpreter_reading_copies();
    built.built.logs_last_stack = interpreter != NULL;
    build_report_to(NULL);

    send_tables();
    send_job_names(conf);
    send_built(built);
    fork_server_run(conf);
}
