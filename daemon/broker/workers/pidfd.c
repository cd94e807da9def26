#include "daemon/broker/workers/pidfd.h"

#include "daemon/util/pidfd_calls.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

void pidfd_adopt(struct pidfd *process, pid_t pid, int fd)
{
    *process = (struct pidfd){.pid = pid, .fd = fd};
}

void pidfd_signal(struct pidfd *process, int number)
{
    if (!process->pid || process->is_closed)
        return;
    /* The broker was out of descriptors when the process began. Nobody has reported its end. */
    if (process->fd < 0)
        process->fd = pidfd_calls_open(process->pid);
    /* A process that cannot be killed is worse than that risk. valgrind has no pidfds at all. */
    if (process->fd >= 0)
        pidfd_calls_signal(process->fd, number);
    else if (errno != ESRCH)
        kill(process->pid, number);
}

void pidfd_close(struct pidfd *process)
{
    if (process->pid && !process->is_closed && process->fd >= 0)
        close(process->fd);
    process->is_closed = true;
}
