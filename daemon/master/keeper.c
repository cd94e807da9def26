#include "daemon/master/keeper.h"

#include "daemon/util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void keeper_become(pid_t master)
{
    signal(SIGCHLD, SIG_DFL);
    /* If the socket closed first, the broker would kill the keeper before it could say how the
     * master ended. */
    fcntl(PROCESS_SOCKET_FD, F_SETFD, 0);

    char pid[16];
    snprintf(pid, sizeof pid, "%d", master);
    fexecve(PROCESS_HOST_FD, (char *[]){KEEPER_NAME, pid, NULL}, (char *[]){NULL});
}

void keeper_main(pid_t master)
{
    prctl(PR_SET_NAME, KEEPER_NAME);
    closefrom(PROCESS_SOCKET_FD + 1);
    int status = 0;
    for (pid_t pid = 0; pid != master;)
        if ((pid = wait(&status)) < 0 && errno != EINTR)
            _exit(2);
    process_end_children();

    if (WIFSIGNALED(status)) {
        sigset_t all_others;
        sigfillset(&all_others);
        sigdelset(&all_others, WTERMSIG(status));
        prctl(PR_SET_DUMPABLE, 0);
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_SETMASK, &all_others, NULL);
        raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}
