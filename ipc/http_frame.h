/* An HTTP request and its response, as the payloads of frames between the broker and a worker.
 *
 * The broker alone speaks HTTP. A worker gets a request that has been parsed and checked, with its
 * whole body, and says nothing about how its response is to be framed. */
#pragma once

#include "ipc/resp_request.h"

#include <stdint.h>

/* A FRAME_JOB_HTTP is this, then `text_size` bytes of text, then the body unless that is a file.
 *
 * The text is strings that each end with a NUL: first the fields below, and then the name and the
 * value of each header, in the client's order and spelling. */
struct http_frame_request {
    uint64_t body_size;
    uint32_t text_size;
    uint8_t minor_version;
    bool is_https;     /* between the visitor and a trusted proxy */
    bool has_body;     /* it came with a length, even 0, or in chunks */
    bool body_is_file; /* the worker asks for it with MESSAGE_WANT_FILE */
};

enum http_frame_field {
    HTTP_FRAME_METHOD,
    HTTP_FRAME_TARGET, /* the path and the query as they were sent, or "*" */
    /* These four are empty where a Unix socket has no such thing. */
    HTTP_FRAME_CLIENT_ADDRESS,
    HTTP_FRAME_CLIENT_PORT,
    HTTP_FRAME_SERVER_ADDRESS,
    HTTP_FRAME_SERVER_PORT,
    HTTP_FRAME_FIELDS,
};

#define HTTP_FRAME_UNKNOWN_LENGTH UINT64_MAX

enum { HTTP_FRAME_MAX_TEXT = 64 << 10 }; /* of a response */

/* A response's first frame is this, then `text_size` bytes of text, then the start of the body.
 * Later frames have more of the body. If the last is a FRAME_REPLY_ERROR, the response has failed,
 * and that frame holds a RESP error in place of all this.
 *
 * The text is the reason phrase and then each header, as lines that end with CRLF. It has no header
 * that http_frame_is_servers_header names. A response to HEAD, a 204 and a 304 have no body, though
 * they may have a length. */
struct http_frame_response {
    uint64_t length;      /* of the whole body; a sound worker sends exactly so much */
    uint64_t file_offset; /* where the body starts, if it is a file */
    uint32_t text_size;
    uint16_t status;      /* 200 to 599 */
    uint8_t body_is_file; /* it has come ahead, in a MESSAGE_FILE */
    uint8_t unused;
};

/* Whether this can be a header's name; and its value, or a reason phrase. */
bool http_frame_is_name(struct resp_string name);
bool http_frame_is_value(struct resp_string value);

/* Whether only the broker may set this header: those about the connection and the framing, and Date
 * and Server. */
bool http_frame_is_servers_header(struct resp_string name);

static inline bool http_frame_status_has_body(unsigned status)
{
    return status != 204 && status != 304;
}

/* Copies the start of a response's first frame to `response`, and checks it and its text against
 * all that is said above. */
bool http_frame_read_response(const char *bytes, size_t size, struct http_frame_response *response);
