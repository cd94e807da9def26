/* Waiting by sched_yield, for something that is due within microseconds. Going to sleep and being
 * woken costs more than that, above all in a virtual machine.
 *
 * But a process that yields to a busy one waits out that one's time slice, which a sleeper would
 * not. So a long yield stops the spinning for fifty times as long. */
#pragma once

#include "daemon/util/clock.h"

#include <sched.h>
#include <stdbool.h>

struct spin {
    uint64_t resume_ns;
};

/* `now_ns` holds the time, before and after. False, without yielding, when the caller should sleep.
 */
static inline bool spin_once(struct spin *spin, uint64_t *now_ns)
{
    const uint64_t long_yield_ns = 500000, longest_counted_ns = 20000000;
    uint64_t began = *now_ns;
    if (began < spin->resume_ns)
        return false;
    sched_yield();
    *now_ns = clock_ns();
    uint64_t lost = *now_ns - began;
    if (lost > long_yield_ns)
        spin->resume_ns = began + 50 * (lost < longest_counted_ns ? lost : longest_counted_ns);
    return true;
}
