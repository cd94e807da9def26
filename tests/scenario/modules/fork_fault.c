/* A library to preload: fork fails while the file that FORK_FAULT names exists. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

pid_t fork(void)
{
    static pid_t (*next)(void);
    const char *fault = getenv("FORK_FAULT");
    if (fault && access(fault, F_OK) == 0) {
        errno = EAGAIN;
        return -1;
    }
    if (!next)
        next = (pid_t(*)(void))dlsym(RTLD_NEXT, "fork");
    return next();
}
