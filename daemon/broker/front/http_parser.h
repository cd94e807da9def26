/* Reads HTTP/1.0 and 1.1 requests. It has no socket and allocates nothing.
 *
 * llhttp does the parsing. Around it, everything is refused that two parsers could read in two
 * ways, whichever version of llhttp this is: a line that does not end with exactly CRLF, a folded
 * line, and any framing other than one Content-Length or one plain "chunked". */
#pragma once

#include "ipc/resp_request.h"

#include <llhttp.h>
#include <stdint.h>

enum {
    HTTP_MAX_REQUEST_LINE = 8 << 10,
    HTTP_MAX_HEAD = 64 << 10, /* and of trailers, or of the line before a chunk */
    HTTP_MAX_HEADERS = 100,
};

struct http_header {
    struct resp_string name, value;
};

/* It points into the bytes that it was read from. */
struct http_head {
    struct resp_string line, method;
    struct resp_string target; /* without a scheme and a host; it may lack its first slash */
    struct resp_string host;   /* from the target if that has one, and else from the header */
    unsigned minor_version;
    bool keeps_alive, expects_continue;
    bool has_body;   /* it has a length, even 0, or is chunked */
    uint64_t length; /* 0 when it is chunked */
    size_t header_count;
    struct http_header headers[HTTP_MAX_HEADERS];
};

struct http_fault {
    unsigned status;
    const char *cause;
};

/* All zeros is one that is ready for a request. It is so again once a request is complete. */
struct http_parser {
    enum { HTTP_PARSER_HEAD, HTTP_PARSER_BODY } state;
    size_t scanned;    /* of the head, or of the framing since the last byte of the body */
    size_t line_start; /* within the head */
    char last;         /* of the framing */
    struct http_fault fault;
    llhttp_t llhttp;
};

enum http_progress { HTTP_NEEDS_MORE, HTTP_COMPLETE, HTTP_FAULTY };

/* Both set `*used` to the bytes that the caller must drop from its input before the next call.
 *
 * When the first is complete, the state says whether a body follows. */
enum http_progress http_parser_read_head(struct http_parser *parser, struct resp_string input,
                                         size_t *used, struct http_head *head);

/* `take` gets each piece of the body, and may refuse it by returning a fault with a status. */
typedef struct http_fault http_body_taker(void *context, const char *bytes, size_t size);
enum http_progress http_parser_read_body(struct http_parser *parser, struct resp_string input,
                                         size_t *used, http_body_taker *take, void *context);

/* The value of the first header with that name; its `bytes` are NULL if there is none. */
struct resp_string http_parser_find_header(const struct http_head *head, const char *name);
