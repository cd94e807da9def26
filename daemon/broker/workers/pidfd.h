/* A process that the broker may signal. The descriptor names that very process, so that no signal
 * can reach another that has been given its number. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct pidfd {
    pid_t pid; /* 0 while it is unknown */
    int fd;    /* -1 if there was no room for it */
    bool is_closed;
};

/* Takes over `fd`, which may be -1. */
void pidfd_adopt(struct pidfd *process, pid_t pid, int fd);

/* Does nothing before pidfd_adopt or after pidfd_close. */
void pidfd_signal(struct pidfd *process, int number);

/* Call it once the process has been reaped, or is of no more interest. `pid` stays. */
void pidfd_close(struct pidfd *process);
