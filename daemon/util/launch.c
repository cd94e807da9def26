#include "daemon/util/launch.h"

#include "daemon/util/process.h"
#include "ipc/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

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
static int run(const struct conf *conf, int output, int socket, int text, pid_t *pid)
{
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
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int launch_master(const struct conf *conf, int output, pid_t *pid)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    int text = memfd_create("brood-conf", MFD_CLOEXEC);
    int error = text < 0 || write(text, conf->text, conf->text_size) < 0
                    ? errno
                    : run(conf, output, pair[1], text, pid);
    if (text >= 0)
        close(text);
    close(pair[1]);
    if (error) {
        close(pair[0]);
        errno = error;
        return -1;
    }
    return pair[0];
}
