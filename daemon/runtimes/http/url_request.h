/* A GET that comes from no client. */
#pragma once

#include "ipc/buffer.h"

/* Writes the payload of a FRAME_JOB_HTTP into an empty buffer. `url` is a path, or has a scheme and
 * a host before it. */
void url_request_write(struct buffer *payload, const char *url, const char *user_agent);
