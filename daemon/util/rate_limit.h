/* Lets a burst of events pass, and then one in each interval. A limit begins as all zeros.
 */
#pragma once

#include <stdbool.h>

struct rate_limit {
    double rested_at; /* when a whole burst may pass again */
    bool is_holding;  /* the last event did not pass */
};

enum rate_verdict { RATE_PASSES, RATE_FIRST_HELD, RATE_HELD };

static inline enum rate_verdict rate_limit_judge(struct rate_limit *limit, double now,
                                                 unsigned burst, double interval)
{
    double from = limit->rested_at > now ? limit->rested_at : now;
    bool was_holding = limit->is_holding;
    limit->is_holding = from - now > (burst - 1) * interval;
    if (limit->is_holding)
        return was_holding ? RATE_HELD : RATE_FIRST_HELD;
    limit->rested_at = from + interval;
    return RATE_PASSES;
}
