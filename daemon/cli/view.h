/* The forms of `brood status`, each printed from the daemon's JSON. */
#pragma once

#include <jansson.h>

void view_table(const json_t *status);
void view_prometheus(const json_t *status);

/* One frame: the table, and sparklines of what earlier calls have seen. */
void view_watch(const json_t *status);

struct view_text {
    char text[32];
};

/* "85 us", "1.2 ms" */
struct view_text view_duration(double microseconds);

/* The sum of an object's values. */
double view_total(json_t *object);

static inline double view_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline const char *view_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}
