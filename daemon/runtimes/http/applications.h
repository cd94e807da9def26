/* The applications that sections have added, each under its section's name. */
#pragma once

#include "conf/conf.h"
#include "daemon/runtimes/job.h"

/* The section's application, mounted under `script_name` if that is not NULL; or NULL. The result
 * lasts until the next call for that section. */
const struct job_type *applications_mount(const char *section, const char *script_name);
