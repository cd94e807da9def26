#include "daemon/broker/front/descriptors.h"

#include "daemon/broker/in_force.h"

#include <sys/resource.h>

enum { OWN_DESCRIPTORS = 14 };

/* A worker takes three: its socket, its pidfd and its smaps. Two generations may be alive, and a
 * worker's replacement may be forked before it has gone. */
enum { DESCRIPTORS_FOR_A_WORKER = 3 * 3 };

/* A new descriptor is the lowest free one, so its number shows how many are in use. */
bool descriptors_leave_enough(int fd)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t needed = OWN_DESCRIPTORS;
    for (size_t i = 0; i < in_force->pool_count; i++)
        needed += DESCRIPTORS_FOR_A_WORKER * in_force->pools[i].max_workers;
    return (rlim_t)fd + (needed < limit.rlim_cur / 2 ? needed : limit.rlim_cur / 2) <
           limit.rlim_cur;
}
