/* Writes workers' lines to the log, and limits the rate of a pool's reports of failed jobs. */
#pragma once

#include "daemon/util/rate_limit.h"
#include "ipc/message.h"

/* `limit` is the pool's. `is_muted` is the worker's: its present report is being left out. */
void worker_log_relay(const char *pool, int pid, const struct message_received *line,
                      struct rate_limit *limit, bool *is_muted);
