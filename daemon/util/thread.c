#include "daemon/util/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context, int heeded)
{
    sigset_t blocked, usual;
    sigfillset(&blocked);
    if (heeded)
        sigdelset(&blocked, heeded);
    pthread_sigmask(SIG_BLOCK, &blocked, &usual);
    int error = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return error;
}
