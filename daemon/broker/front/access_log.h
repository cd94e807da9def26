/* A pool's access log, in the combined format. Lines are gathered for a moment, and dropped if the
 * file does not take them. */
#pragma once

#include "daemon/broker/events.h"
#include "daemon/broker/front/http_parser.h"
#include "ipc/buffer.h"

/* All zeros is one that is off. */
struct access_log {
    int fd;
    struct buffer lines;
    ev_timer timer;
};

/* What is known of a line before the response: all but the status and the size, which go at `gap`.
 * All zeros is an empty one. */
struct access_entry {
    struct buffer text;
    size_t gap;
};

/* Closes the log, and opens it at `path` unless that is NULL. */
void access_log_reopen(struct access_log *log, const char *path);

/* The members of `head` may be empty, for a request that could not be read. */
void access_log_begin(const struct access_log *log, struct access_entry *entry, const char *client,
                      const struct http_head *head);
void access_log_end(struct access_log *log, struct access_entry *entry, unsigned status,
                    uint64_t size);
