/* What the master and its workers ask of PHP, from the build to a worker's exit. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

/* Brood\serve, which is all that the `php` command is told to run. It becomes the master. */
API_FUNCTION(lifecycle_serve);
