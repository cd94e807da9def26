/* A worker's hold on a program and on all that the program starts, for the length of one job. It
 * also sets aside what earlier jobs may have done to the worker, and a program would inherit. */
#pragma once

#include <signal.h>
#include <sys/types.h>

/* What custody_end puts back. */
struct custody {
    struct sigaction on_child;
    mode_t umask;
};

/* In the master. */
void custody_prepare(void);

struct custody custody_begin(void);

/* Kills and reaps what the program has left in the background, in whatever group or session. */
void custody_end(const struct custody *custody);
