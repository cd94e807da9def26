/* redis-py converts a reply by the name of its command, even in execute_command. For a job with the
 * name of a Redis command, it therefore raises an exception or returns another value. */
#pragma once

#include "conf/conf.h"

/* Logs a warning if redis-py would do that to this job, and a RESP pool offers it. */
void redis_py_warn_of_name(const struct conf *conf, const char *job);
