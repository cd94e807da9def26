/* A worker: re-keys, runs the start hooks, says that it is ready, and then runs jobs until the
 * broker hangs up. */
#pragma once

#include "conf/conf.h"

#include <sys/types.h>

/* All that a worker is told. Of the daemon's descriptors it has these two and no other. */
struct worker_heritage {
    const struct conf *conf;
    const struct conf_pool *pool;
    pid_t master;
    int socket, channel;
    uint64_t before_fork_ns;
    bool is_renewed; /* whether it has its own copies of what the build left open */
};

_Noreturn void worker_main(const struct worker_heritage *heritage);
