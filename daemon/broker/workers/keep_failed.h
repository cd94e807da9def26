/* Writes the requests that crashed or timed out into their pool's keep_failed folder.
 *
 * The broker only copies a request. A thread writes it, so that no disk can hold up the clients. */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/job.h"

/* Call it before the job ends. It does nothing without a pool that has such a folder. */
void keep_failed_add(const struct conf_pool *pool, struct job *job, enum outcome outcome);

/* Returns when all have been written. */
void keep_failed_finish(void);
