#include "daemon/worker/retire.h"

#include "daemon/runtimes/build.h"

#include <stdio.h>
#include <unistd.h>

void retire_worker(void)
{
    build_run_exit_hooks();
    /* libc's exit handlers would tear the dataset down, and so copy it. */
    fflush(NULL);
    _exit(0);
}
