#include "daemon/worker/sandbox_clone.h"

#include "daemon/util/signals.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static bool is_forbidden;

void sandbox_clone_forbid(void)
{
    is_forbidden = true;
}

static void crash_if_forbidden(void)
{
    if (!is_forbidden)
        return;
    signals_mask_one(SIG_UNBLOCK, SIGSYS);
    syscall(SYS_clone3, NULL, 0);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*start)(void *), void *argument)
{
    crash_if_forbidden();
    typeof(pthread_create) *next = dlsym(RTLD_NEXT, "pthread_create");
    return next(thread, attributes, start, argument);
}

EXPORTED int system(const char *command)
{
    crash_if_forbidden();
    typeof(system) *next = dlsym(RTLD_NEXT, "system");
    return next(command);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
