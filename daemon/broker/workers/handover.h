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

void handover_collect_all(void);

/* Yields the CPU if quick jobs have only just been handed over. True if their replies may have
 * come, so that the broker should collect them and not sleep. */
bool handover_spin(void);

/* Before the broker sleeps: asks the workers to ring when they have news, or asks for another pass
 * if it is better not to sleep. The second takes the request back. */
void handover_await_all(void);
void handover_unawait_all(void);
