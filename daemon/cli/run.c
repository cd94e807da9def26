#include "daemon/broker/life/broker.h"
#include "daemon/cli/cli.h"
#include "daemon/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct run {
    sigset_t usual, caught; /* signal masks */
    pid_t daemon;
};

/* Returns the pipe that gets a byte when the daemon is ready, or -1. */
static int start_daemon(struct run *run, const char *path)
{
    int ends[2];
    pid_t parent = getpid();
    if (pipe2(ends, O_CLOEXEC) < 0 || (run->daemon = fork()) < 0)
        return -1;
    if (run->daemon == 0) {
        /* Out of the terminal's group, it goes on serving while the command handles a Ctrl-C. */
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        close(ends[0]);
        _exit(getppid() == parent ? broker_main(path, ends[1]) : 1);
    }
    close(ends[1]);
    return ends[0];
}

/* False if the daemon ends or a signal comes first. */
static bool await_readiness(struct run *run, int pipe)
{
    struct pollfd watched[] = {{pipe, POLLIN, 0},
                               {signalfd(-1, &run->caught, SFD_CLOEXEC), POLLIN, 0}};
    char byte;
    bool is_ready = poll(watched, 2, -1) > 0 && !watched[1].revents && read(pipe, &byte, 1) == 1;
    close(watched[1].fd);
    close(pipe);
    return is_ready;
}

/* Runs the user's command and passes signals on to it. Returns its status as a shell would give it.
 */
static int run_command(struct run *run, char **words)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &run->usual);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int status, error = posix_spawnp(&pid, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    if (error) {
        log_print(LOG_ERR, "cannot run %s: %s", words[0], strerror(error));
        return error == ENOENT ? 127 : 126;
    }
    while (waitpid(pid, &status, WNOHANG) != pid) {
        siginfo_t signal;
        /* What the terminal sends has reached the command as well. */
        if (sigwaitinfo(&run->caught, &signal) > 0 && signal.si_signo != SIGCHLD &&
            signal.si_code != SI_KERNEL)
            kill(pid, signal.si_signo);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int cli_run(const struct options *options)
{
    char *socket = cli_pool_socket(options, false);
    if (!socket)
        return 1;
    setenv("BROOD_SOCKET", socket, true);
    free(socket);

    static const int caught[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    struct run run;
    sigemptyset(&run.caught);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
        sigaddset(&run.caught, caught[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &run.caught, &run.usual);

    int pipe = start_daemon(&run, options->config);
    if (pipe < 0) {
        log_print(LOG_ERR, "cannot start the daemon: %s", strerror(errno));
        return 1;
    }
    int status = await_readiness(&run, pipe) ? run_command(&run, options->words) : 1;
    kill(run.daemon, SIGTERM);
    waitpid(run.daemon, NULL, 0);
    return status;
}
