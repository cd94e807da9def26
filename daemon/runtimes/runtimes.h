/* The sources of jobs, which conf/runtimes.h lists. Each builds all its sections of the
 * configuration, which outlives it, registers their jobs and adds its hooks. On a fault it calls
 * build_fail and returns false. The working directory is the ini file's folder. */
#pragma once

#include "conf/conf.h"

#define RUNTIMES_DECLARE(kind, ...) bool kind##_build_all(const struct conf *conf);
CONF_RUNTIMES(RUNTIMES_DECLARE)
#undef RUNTIMES_DECLARE
