/* The traffic with BUSY workers: showing them their batches, collecting their replies, and waking
 * and being woken. */
#pragma once

#include "daemon/broker/workers/worker.h"

/* Lets the worker see the jobs that worker_give has added to its batch. */
void handover_send(struct worker *worker);

/* Answers the worker's finished jobs. It may be in another state afterwards. */
void handover_collect(struct worker *worker);

/* The same, once the jobs that have not started are given back. */
void handover_withdraw(struct worker *worker);

/* For the BUSY workers of all sets: collects their replies; asks them to ring when they have news,
 * unless it is better not to sleep; and takes that request back. */
void handover_collect_all(void);
void handover_await_all(void);
void handover_unawait_all(void);
