/* The forms of `brood status`, each printed from the daemon's JSON. */
#pragma once

#include "daemon/util/status_json.h"

void view_table(const json_t *status);

/* One frame: the table, and sparklines of what earlier calls have seen. */
void view_watch(const json_t *status);

struct view_text {
    char text[32];
};

/* "85 us", "1.2 ms" */
struct view_text view_duration(double microseconds);

/* The sum of an object's values. */
double view_total(json_t *object);
