/* A histogram of nanoseconds, whose buckets are each under 2% wide. All zeros is an empty one. */
#pragma once

#include <stdint.h>

enum { LATENCY_BITS = 7, LATENCY_STEPS = 1 << LATENCY_BITS };

struct latency {
    uint64_t count, longest;
    uint64_t buckets[64][LATENCY_STEPS]; /* [shift][step] counts the values near step << shift */
};

static inline void latency_add(struct latency *latency, uint64_t ns, uint64_t count)
{
    int shift = 64 - __builtin_clzll(ns | (LATENCY_STEPS - 1)) - LATENCY_BITS;
    latency->buckets[shift][ns >> shift] += count;
    latency->count += count;
    if (ns > latency->longest)
        latency->longest = ns;
}

/* The time that `fraction` of the values do not exceed. */
static inline uint64_t latency_quantile(const struct latency *latency, double fraction)
{
    uint64_t seen = 0;
    for (int shift = 0; shift < 64; shift++)
        for (uint64_t step = 0; step < LATENCY_STEPS; step++) {
            seen += latency->buckets[shift][step];
            if ((double)seen >= fraction * (double)latency->count)
                return step << shift;
        }
    return latency->longest;
}
