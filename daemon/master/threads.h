/* The threads that a build leaves. No worker will have them, and none is ever stopped: a thread
 * that looks asleep may hold a lock, or be the one that a job will wait for. */
#pragma once

#include "conf/conf.h"

enum threads_left {
    THREADS_NONE,
    THREADS_ALLOWED, /* some are still running, and workers can do without each */
    THREADS_REFUSED, /* build_fail has their names, and the log their stacks */
};

/* Asks the libraries to end their pools, and judges what is left by `allow_threads`. */
enum threads_left threads_settle(const struct conf *conf);
