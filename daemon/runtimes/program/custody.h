/* Makes sure that nothing which a program starts outlives its job. For the length of that job, the
 * worker adopts the program's orphans. It also restores the umask and the handling of SIGCHLD,
 * which an earlier job may have changed. */
#pragma once

#include <signal.h>
#include <sys/types.h>

/* What custody_end puts back. */
struct custody {
    struct sigaction on_child;
    mode_t umask;
};

/* Called in the master, to note the daemon's own umask. */
void custody_prepare(void);

struct custody custody_begin(void);

/* Kills and reaps what the program has left in the background, in whatever group or session. */
void custody_end(const struct custody *custody);
