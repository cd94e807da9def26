/* What `brood try` does for the tools that look for faults in users' code. */
#pragma once

#include "conf/conf.h"

/* Adds the sanitizers' libraries that the modules need to LD_PRELOAD, since those must be loaded
 * before all others. */
void tools_preload_sanitizers(const struct conf *conf);

/* Has valgrind, if it runs this process, stay with it through its next exec. */
void tools_follow_exec(void);
