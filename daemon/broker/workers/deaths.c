#include "daemon/broker/workers/deaths.h"

#include "daemon/broker/events.h"
#include "daemon/broker/policy.h"

#include <stdio.h>

enum { ALWAYS_LOGGED = 32 }; /* deaths since the last quiet spell */

#define QUIET_SECONDS 10.0

bool deaths_count(struct deaths *deaths, bool would_repeat)
{
    deaths->total++;
    if (events_now - deaths->last_at > QUIET_SECONDS)
        deaths->recent = 0;
    deaths->last_at = events_now;
    deaths->recent++;
    if (!would_repeat)
        return deaths->recent <= ALWAYS_LOGGED || policy_worth_logging(deaths->recent);
    if (events_now - deaths->failed_at > QUIET_SECONDS)
        deaths->failures = 0;
    deaths->failed_at = events_now;
    return policy_worth_logging(++deaths->failures);
}

void deaths_note_failed_start(struct deaths *deaths, const char *cause)
{
    deaths->failed_starts++;
    snprintf(deaths->start_failure, sizeof deaths->start_failure, "%s", cause);
}

void deaths_note_start(struct deaths *deaths)
{
    deaths->failures -=
        deaths->failed_starts < deaths->failures ? deaths->failed_starts : deaths->failures;
    deaths->failed_starts = 0;
}

double deaths_pause_left(const struct deaths *deaths)
{
    return deaths->failed_at + policy_backoff(deaths->failures, POLICY_LONGEST_PAUSE) - events_now;
}
