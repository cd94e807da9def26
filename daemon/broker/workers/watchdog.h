/* Acts on a worker whose timer has fired: on its deadlines, its memory, a slow job, and jobs that
 * are stuck behind another. It blames a worker only after reading all that the worker has sent. */
#pragma once

#include "daemon/broker/workers/worker.h"

void watchdog_check(struct worker *worker);
