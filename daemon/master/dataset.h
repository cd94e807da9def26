/* Builds every source of jobs, checks that the result can be forked from, and freezes it. */
#pragma once

#include "conf/conf.h"
#include "ipc/message.h"

/* When either fails, build_failure() has the cause. */
bool dataset_build(const struct conf *conf);

/* If the build has left threads that are allowed, this returns in a forked copy of the process.
 * It fills in the sizes of `built`. */
bool dataset_freeze(const struct conf *conf, struct message_built *built);
