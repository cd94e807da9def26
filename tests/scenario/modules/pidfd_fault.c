/* A library to preload: pidfd_open fails while the file that PIDFD_FAULT names exists. */
#include <errno.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <unistd.h>

int pidfd_open(pid_t pid, unsigned flags)
{
    if (access(getenv("PIDFD_FAULT") ?: "", F_OK) != 0)
        return (int)syscall(SYS_pidfd_open, pid, flags);
    errno = EMFILE;
    return -1;
}
