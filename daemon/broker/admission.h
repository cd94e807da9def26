/* Turns a client's bytes into requests, a window of them at a time, and sends each on its way: to
 * the pool's queue, to the broker's own commands, or into a MULTI group. */
#pragma once

#include "daemon/broker/client.h"

void admission_run(struct client *client);

/* Whether admission_run would get further without new input. */
bool admission_can_go_on(const struct client *client);
