/* The daemon's state as JSON. Every form of `brood status` is made from this. */
#pragma once

#include <jansson.h>

/* Notes when the daemon started. */
void status_init(void);

/* The caller frees it. NULL when memory has run out. */
char *status_as_json(void);

/* The same before it is written out, for json_decref. */
json_t *status_describe(void);
