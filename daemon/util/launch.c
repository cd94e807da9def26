#include "daemon/util/launch.h"

#include "daemon/util/log.h"
#include "daemon/util/process.h"
#include "daemon/util/signals.h"
#include "ipc/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define LIBRARY "libbroodmaster.so"
#define HOST "brood-host"

/* The files stay open, so that broker and master speak one protocol even after an upgrade. */
static struct {
    char folder[PATH_MAX];
    int library, host;
} installed = {.library = -1, .host = -1};

static struct rlimit usual_descriptors; /* zero until the limit has been raised */

void launch_raise_descriptor_limit(void)
{
    getrlimit(RLIMIT_NOFILE, &usual_descriptors);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){usual_descriptors.rlim_max, usual_descriptors.rlim_max});
}

/* Moves a descriptor above those that the master gets, so that placing one overwrites no other. */
static int lift(int fd)
{
    if (fd < 0 || fd > PROCESS_HOST_FD)
        return fd;
    int lifted = fcntl(fd, F_DUPFD_CLOEXEC, PROCESS_HOST_FD + 1);
    close(fd);
    return lifted;
}

static bool open_installed(int *fd, const char *name)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", installed.folder, name);
    if (*fd >= 0 || (*fd = lift(open(path, O_RDONLY | O_CLOEXEC))) >= 0)
        return true;
    int cause = errno;
    log_print(LOG_ERR, "cannot open %s, which is part of brood: %s", path, strerror(cause));
    errno = cause;
    return false;
}

/* PREFIX/bin/brood has its files in PREFIX/lib/brood. */
const char *launch_files(void)
{
    char prefix[PATH_MAX - 16] = "";
    if (!*installed.folder && readlink("/proc/self/exe", prefix, sizeof prefix - 1) > 0) {
        for (int up = 0; up < 2 && *prefix; up++)
            *strrchr(prefix, '/') = '\0';
        snprintf(installed.folder, sizeof installed.folder, "%s/lib/brood", prefix);
    }
    return installed.folder;
}

static bool find_installed(void)
{
    return *launch_files() && open_installed(&installed.library, LIBRARY) &&
           open_installed(&installed.host, HOST);
}

/* Debuggers need the library's real path. That will not do once the file has been replaced, or if
 * it has a character that parts the items of LD_PRELOAD. */
static void name_library(char *path, size_t size)
{
    struct stat named, held;
    snprintf(path, size, "%s/" LIBRARY, installed.folder);
    if (strpbrk(path, " :$") || stat(path, &named) < 0 || fstat(installed.library, &held) < 0 ||
        named.st_ino != held.st_ino || named.st_dev != held.st_dev)
        snprintf(path, size, "/proc/self/fd/%d", PROCESS_LIBRARY_FD);
}

/* Whether a master must not inherit this variable, because systemd means it for the service's main
 * process alone, or because write_variables sets it. */
static bool is_withheld(const char *variable)
{
    static const char *const withheld[] = {
        "NOTIFY_SOCKET=",  "LISTEN_PID=",     "LISTEN_FDS=",     "LISTEN_FDNAMES=", "WATCHDOG_PID=",
        "WATCHDOG_USEC=",  "JOURNAL_STREAM=", "BROOD_HEAP=",     "LD_PRELOAD=",     LAUNCH_INI "=",
        LAUNCH_FOLDER "=", LAUNCH_FILES "=",  LAUNCH_PRELOAD "="};
    for (size_t i = 0; i < sizeof withheld / sizeof *withheld; i++)
        if (strncmp(variable, withheld[i], strlen(withheld[i])) == 0)
            return true;
    return false;
}

/* Writes brood's own variables into `text`, each with a NUL. */
static void write_variables(const struct conf *conf, bool is_system, struct buffer *text)
{
    char library[PATH_MAX + 32];
    name_library(library, sizeof library);
    const char *preload = conf_variable(conf, "LD_PRELOAD");
    /* The first library to define malloc is the heap. */
    buffer_printf(text, "LD_PRELOAD=%s:%s%c", is_system ? preload ?: "" : library,
                  is_system ? library : preload ?: "", 0);
    buffer_printf(text, LAUNCH_INI "=%s%c" LAUNCH_FOLDER "=%s%c" LAUNCH_FILES "=%s%c", conf->path,
                  0, conf->folder, 0, installed.folder, 0);
    if (preload)
        buffer_printf(text, LAUNCH_PRELOAD "=%s%c", preload, 0);
    if (is_system)
        buffer_printf(text, "BROOD_HEAP=system%c", 0);
}

/* Returns 0, or an errno. */
static int spawn_host(const struct conf *conf, const posix_spawn_file_actions_t *actions,
                      pid_t *pid)
{
    struct buffer own = {0}, environment = {0};
    write_variables(conf, conf->heap == CONF_HEAP_SYSTEM, &own);
    for (char *variable = own.data; variable < own.data + own.end; variable += strlen(variable) + 1)
        buffer_append(&environment, &variable, sizeof variable);
    for (char **variable = conf->environment; variable && *variable; variable++)
        if (!is_withheld(*variable))
            buffer_append(&environment, variable, sizeof *variable);
    for (char **variable = environ; *variable; variable++)
        if (!is_withheld(*variable) && !conf_own_variable(conf, *variable))
            buffer_append(&environment, variable, sizeof *variable);
    buffer_append(&environment, &(char *){NULL}, sizeof(char *));

    /* A group of its own keeps a terminal's signals from it and from its workers. */
    posix_spawnattr_t attributes;
    signals_init_apart(&attributes);
    char host[32];
    snprintf(host, sizeof host, "/proc/self/fd/%d", PROCESS_HOST_FD);
    int error = posix_spawn(pid, host, actions, &attributes, (char *[]){HOST, conf->path, NULL},
                            (char **)environment.data);
    posix_spawnattr_destroy(&attributes);
    buffer_free(&environment);
    buffer_free(&own);
    return error;
}

/* Returns 0, or an errno. */
static int run(const struct conf *conf, int output, int socket, int text, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, socket, PROCESS_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, text, PROCESS_CONF_FD);
    posix_spawn_file_actions_adddup2(&actions, installed.library, PROCESS_LIBRARY_FD);
    posix_spawn_file_actions_adddup2(&actions, installed.host, PROCESS_HOST_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, PROCESS_HOST_FD + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    /* It inherits the limit. Lowering it afterwards would upset a program that has read it. */
    struct rlimit own;
    bool is_raised = usual_descriptors.rlim_max && getrlimit(RLIMIT_NOFILE, &own) == 0;
    if (is_raised)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){usual_descriptors.rlim_cur, own.rlim_max});
    int error = spawn_host(conf, &actions, pid);
    if (is_raised)
        setrlimit(RLIMIT_NOFILE, &own);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Returns a file for PROCESS_CONF_FD, or -1 with errno set. */
static int write_conf(const struct conf *conf)
{
    struct iovec parts[] = {{(void *)&conf->text_size, sizeof conf->text_size},
                            {conf->text, conf->text_size},
                            {conf->pins, conf->pins_size}};
    int text = lift(memfd_create("brood-conf", MFD_CLOEXEC));
    if (text < 0 || writev(text, parts, 3) >= 0)
        return text;
    close(text);
    return -1;
}

int launch_master(const struct conf *conf, int output, pid_t *pid)
{
    int pair[2];
    if (!find_installed() || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    int socket = lift(pair[1]), text = write_conf(conf);
    int error = socket < 0 || text < 0 ? errno : run(conf, output, socket, text, pid);
    if (text >= 0)
        close(text);
    if (socket >= 0)
        close(socket);
    if (!error)
        return pair[0];
    close(pair[0]);
    errno = error;
    return -1;
}

void launch_in_place(const struct conf *conf, int request)
{
    request = lift(request);
    int text = write_conf(conf);
    if (request < 0 || text < 0 || !find_installed() || dup2(request, PROCESS_SOCKET_FD) < 0 ||
        dup2(text, PROCESS_CONF_FD) < 0 || dup2(installed.library, PROCESS_LIBRARY_FD) < 0 ||
        dup2(installed.host, PROCESS_HOST_FD) < 0)
        return;
    for (char **variable = conf->environment; variable && *variable; variable++)
        if (!is_withheld(*variable))
            putenv(*variable);
    /* valgrind, the sanitizers and heap profilers all preload a malloc, which must be the one. */
    const char *preload = conf_variable(conf, "LD_PRELOAD");
    struct buffer own = {0};
    write_variables(conf, conf->heap == CONF_HEAP_SYSTEM || (preload && *preload), &own);
    for (char *variable = own.data; variable < own.data + own.end; variable += strlen(variable) + 1)
        putenv(variable);
    char host[PATH_MAX + 32];
    snprintf(host, sizeof host, "%s/" HOST, installed.folder);
    execv(host, (char *[]){HOST, conf->path, NULL});
}
