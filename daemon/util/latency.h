/* A histogram of latencies. Bucket i counts those below 2^(i + 1) microseconds that no earlier
 * bucket does; the last has no upper end. */
#pragma once

#include <stdint.h>

enum { LATENCY_BUCKETS = 27 };

static inline int latency_bucket(double seconds)
{
    int bucket = 63 - __builtin_clzll((uint64_t)(int64_t)(seconds * 1e6) | 1);
    return bucket < LATENCY_BUCKETS ? bucket : LATENCY_BUCKETS - 1;
}

static inline double latency_bucket_end_us(int bucket)
{
    return (double)(UINT64_C(2) << bucket);
}

/* In microseconds, interpolated within its bucket; 0 for an empty histogram. */
static inline double latency_percentile(const uint64_t buckets[LATENCY_BUCKETS], double fraction)
{
    double rank = 0;
    for (int i = 0; i < LATENCY_BUCKETS; i++)
        rank += fraction * (double)buckets[i];
    for (int i = 0; i < LATENCY_BUCKETS; rank -= (double)buckets[i++])
        if (buckets[i] && rank <= (double)buckets[i])
            return latency_bucket_end_us(i) / 2 * (1 + rank / (double)buckets[i]);
    return 0;
}
