#include "daemon/broker/spawn.h"

#include "daemon/broker/generation.h"
#include "daemon/broker/output.h"
#include "daemon/util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* Children from before exec, such as a shell's process substitution, are none of the daemon's. */
static struct buffer foreigners;
static size_t strays;
static struct rlimit usual_descriptors;

static void add_foreigner(pid_t pid, void *context)
{
    (void)context;
    buffer_append(&foreigners, &pid, sizeof pid);
}

static void kill_if_stray(pid_t pid, void *context)
{
    (void)context;
    const struct generation *generation;
    TAILQ_FOREACH (generation, &generations, in_all)
        if (generation->pid == pid)
            return;
    for (size_t at = 0; at < buffer_size(&foreigners); at += sizeof pid)
        if (memcmp(foreigners.data + at, &pid, sizeof pid) == 0)
            return;
    process_kill(pid);
    strays++;
}

static void on_child(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)loop, (void)events;
    generation_reaped(watcher->rpid, watcher->rstatus);
    strays = 0;
    process_each_child(getpid(), kill_if_stray, NULL);
}

bool spawn_has_strays(void)
{
    return strays;
}

void spawn_init(void)
{
    static ev_child watcher;
    ev_child_init(&watcher, on_child, 0, 0);
    ev_child_start(EV_DEFAULT_UC, &watcher);
    process_each_child(getpid(), add_foreigner, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    getrlimit(RLIMIT_NOFILE, &usual_descriptors);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){usual_descriptors.rlim_max, usual_descriptors.rlim_max});
}

/* The broker's environment, without what is meant for the service's main process alone. */
static char **master_environment(const struct conf *conf)
{
    static const char *const withheld[] = {
        "NOTIFY_SOCKET=", "LISTEN_PID=",    "LISTEN_FDS=",     "LISTEN_FDNAMES=",
        "WATCHDOG_PID=",  "WATCHDOG_USEC=", "JOURNAL_STREAM=", "BROOD_HEAP="};
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **environment = buffer_must(calloc(count + 2, sizeof *environment));
    for (size_t i = 0; i < count; i++) {
        bool is_withheld = false;
        for (size_t j = 0; j < sizeof withheld / sizeof *withheld; j++)
            is_withheld |= strncmp(environ[i], withheld[j], strlen(withheld[j])) == 0;
        if (!is_withheld)
            environment[kept++] = environ[i];
    }
    if (conf->heap == CONF_HEAP_SYSTEM)
        environment[kept] = "BROOD_HEAP=system";
    return environment;
}

/* Returns 0, or an errno. Both descriptors lie above those that the master gets them on. */
static int run(const struct conf *conf, int socket, int text, pid_t *pid)
{
    int output = output_descriptor();
    if (output < 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, socket, PROCESS_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, text, PROCESS_CONF_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, PROCESS_CONF_FD + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);

    /* A group of its own keeps a terminal's signals from it and from its workers. */
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETPGROUP);

    /* This is the running executable even after an upgrade, so both sides speak one protocol. */
    char *arguments[] = {"brood", "master", conf->path, NULL};
    char **environment = master_environment(conf);
    int error = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
    if (!error)
        prlimit(*pid, RLIMIT_NOFILE, &usual_descriptors, NULL);
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int spawn_master(const struct conf *conf, pid_t *pid)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    int text = memfd_create("brood-conf", MFD_CLOEXEC);
    int error = text < 0 || write(text, conf->text, conf->text_size) < 0
                    ? errno
                    : run(conf, pair[1], text, pid);
    if (text >= 0)
        close(text);
    close(pair[1]);
    if (error) {
        close(pair[0]);
        errno = error;
        return -1;
    }
    fcntl(pair[0], F_SETFL, O_NONBLOCK);
    return pair[0];
}
