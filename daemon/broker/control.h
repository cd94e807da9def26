/* The control socket, which speaks RESP: STATUS, RELOAD and STOP. */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/request.h"
#include "ipc/resp_request.h"

/* Where the socket belongs under this configuration, until the next call. NULL when that is in
 * the user's folder, and the folder cannot be used. */
const char *control_socket_path(const struct conf *conf);

/* Makes the daemon reachable under the ini file's present names (control_path.h): by abstract
 * sockets, and by links to `target` unless that is NULL. control_unlink removes the links. */
void control_link(const char *target);
void control_unlink(void);

void control_run(struct request *request, struct resp_string command);

/* The reply is the generation's number, or else a string with the cause of the failure. */
void control_answer_reload(struct request *request, unsigned generation, const char *failure);
