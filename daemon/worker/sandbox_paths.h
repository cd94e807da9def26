/* The files of a sandbox. Landlock leaves a worker the paths of sandbox_read to read, and its
 * scratch folder to write. It also applies when sandbox_allow lists a call that it governs, so that
 * no such list opens every file. These do nothing for other pools, and return false after
 * build_fail. */
#pragma once

#include "conf/conf.h"

/* In the master: whether the kernel has Landlock, and the paths exist. */
bool sandbox_paths_check(const struct conf_pool *pool);

/* In a worker that has set no_new_privs. */
bool sandbox_paths_restrict(const struct conf_pool *pool);
