/* Back-pressure on a connection: what it holds decides whether it is read from, whether more of its
 * requests are admitted, and whether more of its jobs are started. */
#pragma once

#include "daemon/broker/front/connection.h"

bool pressure_admits_request(const struct connection *connection);

/* Whether it has sent so much beyond what can be admitted that reading should pause. */
bool pressure_is_far_ahead(const struct connection *connection);

/* How long the client has kept the broker waiting. Waiting for its own jobs is no fault of its. */
double pressure_time_stuck(const struct connection *connection);

/* Tells the connection's source how freely its jobs may start. */
void pressure_apply(struct connection *connection);
