/* Brood\before_freeze and its like. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

API_FUNCTION(hooks_before_freeze);
API_FUNCTION(hooks_on_worker_start);
API_FUNCTION(hooks_on_worker_exit);

/* Hooks can be added only while a section's script runs. */
void hooks_allow_adding(bool is_allowed);

/* For a process that serves a request but is no worker. Returns NULL, or the cause of a failure. */
const char *hooks_run_start(void);
