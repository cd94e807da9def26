/* Makes jobs of the functions that a script returns. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

/* `functions` has them by name. It leaves an exception pending if one will not do. */
void jobs_add_all(brood_module *section, HashTable *functions);
