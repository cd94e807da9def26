/* The protocol of an HTTP pool's socket, and of the metrics socket. A connection's requests are
 * taken one at a time, each whole and under a deadline, so a slow client never holds a worker. The
 * endpoint must have a `site`. */
#pragma once

#include "daemon/broker/front/protocol.h"

extern const struct protocol http_session_protocol;
