/* A job that came as an HTTP request. Its response is passed on part by part, and what a worker
 * says of it is checked first, since anything else could put the client's later responses out of
 * step. */
#pragma once

#include "daemon/broker/front/http_request.h"
#include "daemon/broker/front/http_response.h"

/* A connection, and the one request that it is at. */
struct http_client {
    struct connection connection;
    struct http_request request;
    struct http_response response;
    int reply_file; /* that the worker has sent ahead of its response, or 0 */
};

/* Makes a job of the request, which is complete. */
void http_job_submit(struct http_client *client, bool is_too_late);
