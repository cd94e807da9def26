/* The daemon's state as JSON. Every form of `brood status` is made from this. */
#pragma once

/* Notes when the daemon started. */
void status_init(void);

/* The caller frees it. NULL when memory has run out. */
char *status_as_json(void);
