/* The listening sockets, brood's own and those that systemd passes in. A socket is known by its
 * file, however the path is spelled. */
#pragma once

#include "daemon/broker/pool.h"

/* Takes the sockets that systemd has passed. False, after logging why, if one is of no use. */
bool listener_init(void);

/* Opens those of the configuration's sockets that are not open, without accepting on them. False,
 * with the cause appended to `error`. */
bool listener_open_all(const struct conf *conf, struct buffer *error);

/* The pool that the socket at `path` serves, or NULL. */
struct pool *listener_pool(const char *path);

/* Accepts on the control socket and on those of the pools that are not closing, and on no other. */
void listener_serve_all(const struct conf *conf);

/* Closes what was opened for a generation that has not come to serve. */
void listener_keep_only_served(void);

void listener_close_pools(void);
void listener_close_all(void);
