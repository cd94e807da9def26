/* Builds every source of jobs, checks that the result can be forked from, and freezes it. */
#pragma once

#include "conf/conf.h"
#include "ipc/message.h"

/* On failure, build_failure() has the cause. */
bool dataset_build(const struct conf *conf, struct message_built *built);
