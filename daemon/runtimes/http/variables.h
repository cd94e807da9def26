/* Turns a request from the broker into CGI's variables, which both WSGI and PHP are built on. */
#pragma once

#include "ipc/http_frame.h"

#include <brood/application.h>

struct variables {
    struct http_frame_request frame;
    const char *method, *target;
    struct brood_request request;
};

/* `payload` is that of a FRAME_JOB_HTTP. `script_name` is the prefix that the application is
 * mounted under, or NULL. False if the path is not below it. The result points into the payload,
 * and lasts until the next call. */
bool variables_read(struct variables *variables, struct resp_string payload,
                    const char *script_name);
