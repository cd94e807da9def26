/* What the two protocols that speak RESP have in common: finding requests, and refusing them. */
#pragma once

#include "daemon/broker/front/connection.h"
#include "ipc/resp_request.h"

/* Returns the size of the request that starts `offset` bytes into the input, or 0 if it is not all
 * there. A malformed one refuses the connection. `progress` is the session's, and starts as zeros.
 */
size_t resp_input_measure(struct connection *connection, struct resp_progress *progress,
                          size_t offset, const struct resp_limits *limits);

/* Those in force. */
struct resp_limits resp_input_limits(void);

/* For struct protocol. */
size_t resp_input_write_refusal(enum refusal refusal, const char *cause, char *text,
                                size_t capacity);
