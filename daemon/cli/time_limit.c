#include "daemon/cli/time_limit.h"

#include "daemon/util/signals.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static char message[96];
static int exit_status;

static void give_up(int number)
{
    (void)number;
    (void)!write(STDERR_FILENO, message, strlen(message));
    _exit(exit_status);
}

void time_limit_start(double seconds, int status)
{
    snprintf(message, sizeof message, "brood: gave up waiting after %g s (--timeout)\n", seconds);
    exit_status = status;
    signal(SIGALRM, give_up);
    signals_mask_one(SIG_UNBLOCK, SIGALRM);
    long micros = (long)(seconds * 1e6) + 1;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {micros / 1000000, micros % 1000000}},
              NULL);
}
