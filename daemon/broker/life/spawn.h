/* Starts masters whose output goes to the daemon's log. */
#pragma once

#include "conf/conf.h"

#include <sys/types.h>

/* Returns the broker's end of the master's socket, or -1 with errno set. */
int spawn_master(const struct conf *conf, pid_t *pid);
