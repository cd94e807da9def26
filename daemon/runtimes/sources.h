/* The sources of jobs, in the order that the master builds them. Each builds all its sections of
 * the configuration, which outlives it, and registers their jobs. On a fault it calls build_fail
 * and returns false. The working directory is the ini file's folder. */
#pragma once

#include "conf/conf.h"

bool table_build_all(const struct conf *conf);
bool module_build_all(const struct conf *conf);
bool script_build_all(const struct conf *conf);
bool program_build_all(const struct conf *conf);
