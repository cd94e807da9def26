/* The system calls for pidfds, which glibc wraps only from 2.36 on. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

static inline int pidfd_calls_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static inline int pidfd_calls_signal(int pidfd, int number)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0);
}
