#include "daemon/util/lineage.h"

#include <stddef.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ROLE_SHIFT = 32 };

void lineage_found(enum lineage_role role)
{
    struct rlimit limit;
    getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = (rlim_t)role << ROLE_SHIFT | (rlim_t)getpid();
    setrlimit(RLIMIT_LOCKS, &limit);
}

struct lineage lineage_of(pid_t pid)
{
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) < 0 ||
        limit.rlim_cur >> ROLE_SHIFT > LINEAGE_PROGRAM)
        return (struct lineage){LINEAGE_UNKNOWN, 0};
    return (struct lineage){(enum lineage_role)(limit.rlim_cur >> ROLE_SHIFT),
                            (pid_t)limit.rlim_cur};
}
