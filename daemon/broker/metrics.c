#include "daemon/broker/metrics.h"

const struct outcome_names metrics_outcomes[OUTCOME_COUNT] = {
    [OUTCOME_OK] = {"ok", ""},
    [OUTCOME_ERROR] = {"error", "ERR"},
    [OUTCOME_CRASHED] = {"crashed", "CRASHED"},
    [OUTCOME_TIMEOUT] = {"timeout", "TIMEOUT"},
    [OUTCOME_OVERLOADED] = {"overloaded", "OVERLOADED"},
};
