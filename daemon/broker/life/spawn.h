/* Starts masters, with the limits that the daemon itself was started with. */
#pragma once

#include "conf/conf.h"

#include <sys/types.h>

/* Raises the broker's own limit on open files. */
void spawn_init(void);

/* Returns the broker's end of the master's socket, or -1 with errno set. */
int spawn_master(const struct conf *conf, pid_t *pid);
