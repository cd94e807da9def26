/* Runs an application's callable on each request, between the steps with which PHP itself begins
 * and ends a request. It leaves out those that would undo the boot. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

/* Takes over `closure`. `script` lasts as long as the process. */
void application_add(brood_module *section, zval *closure, const char *script);

/* Once the last script and hook of the build have run. */
void application_end_build(void);

/* Whether this process has had a request, and so has run the shutdown functions. */
bool application_has_served(void);
