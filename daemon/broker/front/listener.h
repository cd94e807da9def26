/* The listening sockets, brood's own and those that systemd passes in. A socket is known by its
 * file or its address, however that is spelled. It is opened before a build, and served once that
 * is over. */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/front/connection.h"

/* Takes the sockets that systemd has passed. False, after logging why, if one is of no use. */
bool listener_init(void);

/* Opens those of the configuration's sockets that are not open, without accepting on them.
 * `control` may be NULL. False, with the cause appended to `error`. */
bool listener_open_all(const struct conf *conf, const char *control, struct buffer *error);

/* The endpoint that the socket at `path` serves, or NULL. */
struct endpoint *listener_endpoint(const char *path);

/* A switch to other sockets forgets which are served, serves each new one, and keeps only those.
 * listener_serve_control returns the path of the socket's file, or NULL if it cannot listen. */
void listener_forget_served(void);
const char *listener_serve_control(const char *path, struct endpoint *endpoint);
void listener_serve_metrics(const char *path, struct endpoint *endpoint);
void listener_serve_pool(const struct conf_pool *pool, struct endpoint *endpoint);
void listener_keep_only_served(void);

void listener_close_pools(void);
void listener_close_all(void);
