#include "daemon/master/forking.h"

#include <pthread.h>

/* Set only in the thread that is in forking_fork, so that nobody else's fork takes the step. The
 * model spares each child a call into the dynamic linker, and so a page fault. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct first_step {
    bool (*run)(void);
    bool *succeeded;
} pending;

static void in_child(void)
{
    if (pending.run)
        *pending.succeeded = pending.run();
}

void forking_init(void)
{
    pthread_atfork(NULL, NULL, in_child);
}

pid_t forking_fork(enum heap_rekey policy, bool (*first)(void), bool *succeeded)
{
    pending = (struct first_step){first, succeeded};
    pid_t pid = heap_fork(policy);
    pending = (struct first_step){0};
    return pid;
}
