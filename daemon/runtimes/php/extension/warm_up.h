/* Warms an application up without serving a request in the master, where whatever the request left
 * would be every visitor's.
 *
 * Each request runs in a child that is thrown away. The child says which classes it has loaded and
 * which patterns it has compiled, and the master does the same. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

/* `urls` ends with NULL, and lasts as long as the process. */
void warm_up_plan(brood_module *section, char *const *urls);

/* Returns 0, or the result of brood_fail. */
int warm_up_run_all(void);
