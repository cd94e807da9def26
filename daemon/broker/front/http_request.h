/* A request on its way in: it gathers the payload that a worker will get (ipc/http_frame.h), and
 * moves a large body to a file. */
#pragma once

#include "daemon/broker/account.h"
#include "daemon/broker/front/http_peer.h"
#include "daemon/broker/front/spill.h"
#include "ipc/buffer.h"
#include "ipc/http_frame.h"

#include <sys/uio.h>

/* All zeros is an empty one. `account` has the size of `payload`. */
struct http_request {
    struct account *account;
    struct http_frame_request frame;
    struct buffer payload;
    struct spill body;
    uint64_t length; /* that the body is to have; 0 if it is chunked */
    uint16_t route;  /* a hash of what it asks for, by which its cost is guessed */
};

/* These return a fault, whose status is 0 if there is none. `context` is the request. */
struct http_fault http_request_begin(struct http_request *request, struct account *account,
                                     const struct http_head *head, const struct http_peer *peer,
                                     const struct http_visitor *visitor);
struct http_fault http_request_add_body(void *context, const char *bytes, size_t size);

/* Where the next bytes of the body can be read to, so that http_request_add_body need not copy
 * them. Its size is 0 if there is no such room. */
struct iovec http_request_room(struct http_request *request);

/* A body goes to its file in blocks. These ask about the rest, and write it, as must be done before
 * the request is finished. */
bool http_request_has_unwritten(const struct http_request *request);
struct http_fault http_request_flush(struct http_request *request);

/* Gives the finished payload away, and takes it off the account. The caller must empty it. */
struct buffer *http_request_finish(struct http_request *request);

/* Lets go of the body, and with `frees` of the memory that is kept for the next request. */
void http_request_clear(struct http_request *request, bool frees);

/* "GET /path", from such a payload, for the log. */
void http_request_describe(const char *payload, char *name, size_t size);

/* The NAME of its /jobs/NAME, decoded into `room`. It is empty for any other path. */
struct resp_string http_request_job_name(const char *payload, char *room, size_t size);
