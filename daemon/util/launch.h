/* Starts a master, with the descriptors of process.h and a process group of its own. */
#pragma once

#include "conf/conf.h"

#include <sys/types.h>

/* `output` becomes its standard output and standard error. Returns the caller's end of the master's
 * socket, or -1 with errno set. */
int launch_master(const struct conf *conf, int output, pid_t *pid);
