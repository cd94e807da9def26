/* What a pool has done since the daemon started. */
#pragma once

#include "daemon/util/latency.h"

enum outcome {
    OUTCOME_OK,
    OUTCOME_ERROR,
    OUTCOME_CRASHED,
    OUTCOME_TIMEOUT,
    OUTCOME_OVERLOADED,
    OUTCOME_COUNT,
};

extern const struct outcome_names {
    const char *label; /* in the status */
    const char *error; /* the first word of the reply */
} metrics_outcomes[OUTCOME_COUNT];

struct metrics {
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t latencies[LATENCY_BUCKETS]; /* from admission to reply */
    double latency_sum;
};

static inline void metrics_count(struct metrics *metrics, enum outcome outcome, double seconds)
{
    metrics->latencies[latency_bucket(seconds)]++;
    metrics->latency_sum += seconds;
    metrics->outcomes[outcome]++;
}
