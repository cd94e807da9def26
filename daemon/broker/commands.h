/* The commands that clients send on connecting, which the broker answers itself. */
#pragma once

#include "daemon/broker/client.h"
#include "daemon/util/job_name.h"

/* `bytes` is the whole request. */
void commands_run(struct client *caller, enum reserved name, const char *bytes, size_t size);
