#include "conf/cpus.h"

#include "conf/cgroup.h"

#include <sched.h>
#include <sys/param.h>

unsigned cpus_usable(unsigned most)
{
    cpu_set_t sets[8];
    unsigned allowed = 1;
    if (sched_getaffinity(0, sizeof sets, sets) == 0)
        allowed = (unsigned)CPU_COUNT_S(sizeof sets, sets);
    uint64_t quota = cgroup_limit("cpu.max");
    return (unsigned)MIN(quota, MIN(allowed, most));
}
