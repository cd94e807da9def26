#include "daemon/util/lineage.h"

#include <stddef.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ROLES = LINEAGE_PROGRAM + 1 };

void lineage_mark(enum lineage_role role)
{
    struct rlimit limit;
    getrlimit(RLIMIT_LOCKS, &limit);
    rlim_t mark = (rlim_t)getpid() * ROLES + role;
    limit.rlim_cur = mark < limit.rlim_max ? mark : role;
    setrlimit(RLIMIT_LOCKS, &limit);
}

struct lineage lineage_of(pid_t pid)
{
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) < 0 || limit.rlim_cur == limit.rlim_max)
        return (struct lineage){LINEAGE_UNKNOWN, 0};
    return (struct lineage){(enum lineage_role)(limit.rlim_cur % ROLES),
                            (pid_t)(limit.rlim_cur / ROLES)};
}
