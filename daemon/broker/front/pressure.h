/* Back-pressure on a connection: what it holds decides whether more of its requests are admitted,
 * and whether more of its jobs are started. */
#pragma once

#include "daemon/broker/front/connection.h"

bool pressure_admits_request(const struct connection *connection);

/* Tells the connection's source how freely its jobs may start. */
void pressure_apply(struct connection *connection);
