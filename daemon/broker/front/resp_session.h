/* The protocol of a pool's socket. Each RESP request becomes a job, is answered by the broker
 * (resp_commands.h), or joins a MULTI group. */
#pragma once

#include "daemon/broker/front/protocol.h"

extern const struct protocol resp_session_protocol;
