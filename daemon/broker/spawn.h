/* The broker's child processes: it starts masters, reaps them, and kills what a dead one leaves. */
#pragma once

#include "conf/conf.h"

#include <sys/types.h>

void spawn_init(void);

/* Returns the broker's end of the master's socket, or -1 with errno set. */
int spawn_master(const struct conf *conf, pid_t *pid);

/* Whether descendants of a dead master are still to be reaped. */
bool spawn_has_strays(void);
