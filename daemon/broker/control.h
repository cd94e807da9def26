/* The control socket, which speaks RESP: STATUS, RELOAD and STOP. */
#pragma once

#include "conf/conf.h"
#include "daemon/broker/request.h"
#include "ipc/resp_request.h"

/* Where the socket belongs under this configuration, until the next call. NULL with errno set. */
const char *control_socket_path(const struct conf *conf);

/* Links the names that commands derive from the ini file's path to the socket, and removes them. */
void control_link(const char *target);
void control_unlink(void);

void control_run(struct request *request, struct resp_string command);

/* The reply is the generation's number, or else a string with the cause of the failure. */
void control_answer_reload(struct request *request, unsigned generation, const char *failure);
