/* Writes one response to a connection: it frames the body, and counts and logs the result.
 *
 *     AWAITED -> one of the four ways to send a body -> DONE
 *
 * A response that is cut short must never look whole. A length or chunks show that by themselves,
 * and an HTTP/1.0 client on TCP gets a reset. A Unix socket has no reset, so there such a client
 * gets nothing until the whole body is known, and then its length. */
#pragma once

#include "daemon/broker/front/connection.h"
#include "daemon/broker/front/http_peer.h"
#include "daemon/broker/front/http_site.h"
#include "ipc/http_frame.h"

enum http_response_state {
    HTTP_RESPONSE_DONE,
    HTTP_RESPONSE_AWAITED,
    HTTP_RESPONSE_COUNTED, /* `left` bytes are to come */
    HTTP_RESPONSE_CHUNKED,
    HTTP_RESPONSE_UNTIL_CLOSE,
    HTTP_RESPONSE_HELD,
};

/* All zeros is one that is done. */
struct http_response {
    enum http_response_state state;
    struct connection *connection;
    bool is_for_head, is_for_version_0, is_on_unix_socket, keeps_alive;
    unsigned status;
    uint64_t left, size;
    size_t chunk_left;      /* of a chunk whose size has been sent */
    struct http_held *held; /* in HTTP_RESPONSE_HELD */
    struct access_entry entry;
};

/* A request has come. The members of `head` may be empty, for one that could not be read. */
void http_response_await(struct http_response *response, struct connection *connection,
                         const struct http_head *head, const struct http_peer *peer,
                         const char *visitor);

/* The connection closes after this response. */
void http_response_make_last(struct http_response *response);

/* `text` follows `head` as in ipc/http_frame.h. */
void http_response_start(struct http_response *response, const struct http_frame_response *head,
                         const char *text);

/* Whether a body that is held has found no room; and whether more of any body is of use. */
bool http_response_has_overflowed(const struct http_response *response);
bool http_response_is_wanted(const struct http_response *response);

/* Whether `size` more bytes should be taken now. Waiting for a client that keeps up is quicker than
 * writing them to a file. */
bool http_response_has_room(const struct http_response *response, size_t size);

/* These add to the body, and are false if that makes it longer than was said. The first may take
 * the memory of `owner`, which holds exactly these bytes, unless that is NULL. The second takes
 * over `fd`. */
bool http_response_write(struct http_response *response, struct resp_string bytes,
                         struct buffer *owner);
bool http_response_write_file(struct http_response *response, int fd, uint64_t offset);

/* Sends as many of the offered bytes of the body as the client takes now, and returns how many. The
 * rest of their part must come next. */
size_t http_response_pass_on(struct http_response *response, const struct job_offer *offer);

/* Ends it. One that is shorter than was said is cut short. */
void http_response_end(struct http_response *response);

/* A whole response of the broker's own. */
void http_response_send(struct http_response *response, unsigned status, const char *content_type,
                        const char *body);

/* Answers with the status, or cuts short a response that has begun. `detail` is shown only by a
 * pool that serves jobs. */
void http_response_fail(struct http_response *response, unsigned status, const char *detail);

/* For struct protocol. */
size_t http_response_write_refusal(enum refusal refusal, const char *cause, char *text,
                                   size_t capacity);
