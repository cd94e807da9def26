/* Logs the stack of a slow job, without changing what the job's system calls return.
 *
 * A signal that reaches a sleeping thread makes select and many other calls fail with EINTR. So a
 * second thread watches the time. For a job that computes, it sets a timer on the job's CPU clock,
 * whose signal the kernel raises only on the way back to user code. The stack of a job that waits
 * stands still, and the second thread reads it. */
#pragma once

#include "conf/conf.h"

#include <stdatomic.h>

/* When the running job began. It is 0 without one, and once its stack has been logged. */
extern _Atomic uint64_t sampler_began_ns;

static inline void sampler_note_start(uint64_t began_ns)
{
    atomic_store_explicit(&sampler_began_ns, began_ns, memory_order_release);
}

/* In a worker's main thread, before its seccomp filter. It does nothing for a pool that has no
 * slow_job, or a second time. */
void sampler_start(const struct conf_pool *pool);
