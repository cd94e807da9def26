/* Scratch folders: a TMPDIR for each worker of a pool that has sandbox_scratch, or that learns.
 *
 * They lie in one folder of the generation, which the broker removes when the master has gone. The
 * functions that return false have called build_fail. */
#pragma once

#include "conf/conf.h"

#include <sys/types.h>

/* In the master: for each pool during the build, and for each worker that it has reaped. */
bool scratch_prepare(const struct conf_pool *pool);
void scratch_remove(pid_t worker);

/* In a worker, before its start hooks: makes its folder and sets TMPDIR, if its pool says so. */
bool scratch_make(const struct conf_pool *pool);

/* This worker's folder, with no link in its path; or NULL. */
const char *scratch_path(void);
