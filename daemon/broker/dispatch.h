/* Decides which worker gets which of a crew's waiting jobs.
 *
 * Quick jobs go in batches, and to a worker that is awake, since waking one costs as much as dozens
 * of them. A slow job goes alone. Should a job outstay its estimate, watch.c takes back what waits
 * behind it. */
#pragma once

#include "daemon/broker/crew.h"

void dispatch_run(struct crew *crew);
