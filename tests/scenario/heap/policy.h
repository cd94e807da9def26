#pragma once

#include <string.h>

#include "allocator/heap.h"

static inline enum heap_rekey policy_named(const char *name)
{
    if (strcmp(name, "lazy") == 0)
        return HEAP_REKEY_LAZY;
    return strcmp(name, "eager") == 0 ? HEAP_REKEY_EAGER : HEAP_REKEY_OPT_OUT;
}

/* Forks as the master does. */
static inline pid_t fork_worker(enum heap_rekey policy)
{
    pid_t pid = heap_fork(policy);
    if (pid == 0)
        heap_finish_rekey();
    return pid;
}
