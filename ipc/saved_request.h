/* A request in a file: what keep_failed writes, and what `brood try` runs.
 *
 * The file is the line "brood request 1: KIND SIZE BODY_SIZE POOL", then the payload of the job's
 * frame, and then the job's file, or the body of an HTTP request that was too large for the
 * payload.
 */
#pragma once

#include "ipc/frame.h"

struct saved_request {
    enum frame_kind kind;
    char *pool;
    char *payload;
    size_t size;
    int body; /* the file that holds the body, if body_size is not 0 */
    uint64_t body_size;
};

/* False with errno set. */
bool saved_request_write(int fd, const struct saved_request *request);

/* Returns NULL, or what is wrong with the file. The body becomes a file in memory. */
const char *saved_request_read(int fd, struct saved_request *request);

/* For a request that has been read, or whose parts come from malloc and dup. */
void saved_request_free(struct saved_request *request);
