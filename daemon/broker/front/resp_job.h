/* A job that came as a RESP request. Its reply is passed on only once it is whole and has been seen
 * to be one RESP value, since anything else would put the client's later replies out of step. */
#pragma once

#include "daemon/broker/front/connection.h"
#include "ipc/resp_request.h"

/* Makes a job of the first `size` bytes of the input, which `name` points into. */
void resp_job_submit(struct connection *connection, size_t size, struct resp_string name,
                     bool resp3);
