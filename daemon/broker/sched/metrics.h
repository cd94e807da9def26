/* What the jobs of one name, or of a pool, have done since the daemon started. */
#pragma once

#include "daemon/broker/job.h"
#include "daemon/util/latency.h"

/* A dropped job is not counted. */
enum { METRICS_OUTCOMES = OUTCOME_DROPPED };

struct metrics {
    uint64_t outcomes[METRICS_OUTCOMES];
    uint64_t latencies[LATENCY_BUCKETS]; /* from submission to reply */
    double latency_sum;
};

static inline void metrics_count(struct metrics *metrics, enum outcome outcome, double seconds)
{
    metrics->latencies[latency_bucket(seconds)]++;
    metrics->latency_sum += seconds;
    metrics->outcomes[outcome]++;
}
