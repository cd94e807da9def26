/* Reads the daemon's status, which is JSON. What is missing reads as 0 or as empty. */
#pragma once

#include <jansson.h>

static inline double status_json_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline const char *status_json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}
