#include "daemon/util/signals.h"

#include <string.h>

sigset_t signals_mask_one(int how, int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(how, &one, NULL);
    return one;
}

void signals_unblock_all(void)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

void signals_init_apart(posix_spawnattr_t *attributes)
{
    sigset_t all, none;
    /* sigfillset leaves out glibc's own two signals, which the program would then find ignored. */
    memset(&all, 0xff, sizeof all);
    sigemptyset(&none);
    posix_spawnattr_init(attributes);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                             POSIX_SPAWN_SETPGROUP);
}
