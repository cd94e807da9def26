/* The daemon's state as JSON. Every form of `brood status` is made from this. */
#pragma once

/* The caller frees it. */
char *status_as_json(void);
