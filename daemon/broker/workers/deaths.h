/* The unplanned deaths in one set of workers: which of them to log, and how long to pause before
 * the next fork. All zeros is a set that has had none. */
#pragma once

#include "daemon/util/log.h"

#include <stdbool.h>
#include <stdint.h>

struct deaths {
    uint64_t total;
    uint64_t recent; /* since the last quiet spell */
    double last_at;

    unsigned failures; /* the recent ones that forking again at once would only repeat */
    double failed_at;

    unsigned failed_starts; /* in a row */
    char start_failure[LOG_LINE_MAX];
};

/* Counts one, and says whether it is one to log. */
bool deaths_count(struct deaths *deaths, bool would_repeat);

/* A worker could not be forked or did not get ready; or it did. */
void deaths_note_failed_start(struct deaths *deaths, const char *cause);
void deaths_note_start(struct deaths *deaths);

/* Seconds until the next fork. It is not above zero when there is no need to wait. */
double deaths_pause_left(const struct deaths *deaths);
