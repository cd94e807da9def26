/* Whether the copies of the dataset that eager workers make fit in memory. */
#pragma once

#include "conf/conf.h"

/* False after build_fail, which is given the arithmetic. */
bool eager_memory_check(const struct conf *conf, uint64_t dataset_bytes);
