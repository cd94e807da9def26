/* The sandbox: a seccomp allow-list that leaves a worker computation, memory, clocks and its own
 * socket, and whatever its pool's settings add. Any other system call is not made, and raises
 * SIGSYS. sandbox_rules.h has the list, sandbox_paths.h governs files, and sandbox_learn.h stands
 * in for both in a pool that learns. These functions return false after build_fail. */
#pragma once

#include "conf/conf.h"

/* In the master, before freezing: compiles each pool's filter, and checks that it can be had. */
bool sandbox_prepare(const struct conf *conf, bool has_interpreter);

/* In a worker: closes the sandbox on all its threads, for good. */
bool sandbox_enter(const struct conf *conf, const struct conf_pool *pool);

/* Call this before a job's file is received, so that the sandbox lets the job read it. */
void sandbox_expect_file(void);
