#include "daemon/worker/system_calls.h"

#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>

static char names[SYSTEM_CALLS_NAMED][32];

void system_calls_load(void)
{
    for (int number = 0; number < SYSTEM_CALLS_NAMED; number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        if (name)
            snprintf(names[number], sizeof *names, "%s", name);
        else
            snprintf(names[number], sizeof *names, "number %d", number);
        free(name);
    }
}

const char *system_calls_name(int number)
{
    return number >= 0 && number < SYSTEM_CALLS_NAMED && names[number][0] ? names[number]
                                                                          : "unknown";
}
