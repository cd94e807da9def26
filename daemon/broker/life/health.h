/* Whether the daemon can serve, for `brood health` and GET /health. */
#pragma once

/* NULL if every pool can serve. Otherwise why not, in one line that lasts until the next call. */
const char *health_find_fault(void);

/* The cause behind that fault, or NULL. It may quote a build's error, so it is for the control
 * socket alone. */
const char *health_explain(void);
