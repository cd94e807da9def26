/* The commands that clients send on connecting, which the broker answers itself. */
#pragma once

#include "daemon/broker/front/connection.h"
#include "daemon/util/job_name.h"

/* `bytes` is the whole request, and is overwritten. HELLO sets `resp3`. */
void resp_commands_run(struct connection *connection, bool *resp3, enum reserved name, char *bytes,
                       size_t size);
