/* Which sockets the daemon listens on: those of its pools, and the ways to its control endpoint
 * (daemon/util/control_path.h). */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/front/connection.h"

/* False, after logging why, if a socket that systemd has passed is of no use. */
bool sockets_init(struct endpoint *control, struct endpoint *metrics);

/* Opens the configuration's sockets ahead of its build. False, with the cause added to `error`. */
bool sockets_prepare(const struct conf *conf, struct buffer *error);

/* Accepts on the control and metrics sockets and on those of the open pools, and closes all others.
 */
void sockets_serve(const struct conf *conf);

void sockets_close(void);
