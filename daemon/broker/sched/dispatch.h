/* Decides which worker gets which of a lane's jobs.
 *
 * Quick jobs go in batches, and to a worker that is awake, since waking one costs as much as dozens
 * of them. A slow job goes alone. Should a job outstay its estimate, the watchdog takes back what
 * waits behind it. */
#pragma once

#include "daemon/broker/sched/fence.h"
#include "daemon/broker/workers/worker_set.h"

/* Returns the demand for workers: 0 if they sufficed, or else how many jobs run or wait. */
size_t dispatch_run(struct lane *lane, struct worker_set *set);
