#include "daemon/broker/front/http_parser.h"

#include "ipc/http_frame.h"

#include <string.h>
#include <strings.h>

#define BAD_LINE_END "each line must end with CRLF"
#define AMBIGUOUS_LENGTH "a body has one Content-Length, or is only chunked"
#define FOLDED_LINE "a line must not begin with a space"

/* What llhttp's callbacks work on, during one call. */
struct reading {
    struct http_parser *parser;
    struct http_head *head; /* NULL in a body, whose trailers are dropped */
    bool is_complete;
    const char *unscanned;
    http_body_taker *take;
    void *context;
};

static bool refuse(struct http_parser *parser, unsigned status, const char *cause)
{
    if (!parser->fault.status)
        parser->fault = (struct http_fault){status, cause};
    return false;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

/* ---- llhttp ---- */

static int on_header_field(llhttp_t *llhttp, const char *at, size_t size)
{
    struct reading *reading = llhttp->data;
    struct http_head *head = reading->head;
    if (head && head->header_count == HTTP_MAX_HEADERS) {
        refuse(reading->parser, 431, "the request has more than 100 headers");
        return HPE_USER;
    }
    if (head)
        head->headers[head->header_count++] = (struct http_header){{at, size}, {"", 0}};
    return HPE_OK;
}

static int on_header_value(llhttp_t *llhttp, const char *at, size_t size)
{
    struct http_head *head = ((struct reading *)llhttp->data)->head;
    while (size && is_blank(at[size - 1]))
        size--;
    if (head)
        head->headers[head->header_count - 1].value = (struct resp_string){at, size};
    return HPE_OK;
}

/* No other protocol is offered, so a request to switch to one is answered like any other. */
static int on_headers_complete(llhttp_t *llhttp)
{
    struct http_head *head = ((struct reading *)llhttp->data)->head;
    llhttp->upgrade = 0;
    head->keeps_alive = llhttp_should_keep_alive(llhttp);
    head->has_body = llhttp->flags & (F_CONTENT_LENGTH | F_CHUNKED);
    head->length = llhttp->content_length;
    return HPE_OK;
}

/* Checks what lies between two pieces of a chunked body. */
static bool scan_framing(struct reading *reading, const char *end)
{
    struct http_parser *parser = reading->parser;
    for (; reading->unscanned < end; parser->last = *reading->unscanned++) {
        char byte = *reading->unscanned;
        if ((byte == '\n') != (parser->last == '\r'))
            return refuse(parser, 400, BAD_LINE_END);
        if (parser->last == '\n' && is_blank(byte))
            return refuse(parser, 400, FOLDED_LINE);
        if (++parser->scanned > HTTP_MAX_HEAD)
            return refuse(parser, 431, "the trailers or a chunk's extensions are over 64 KiB");
    }
    return true;
}

static int on_body(llhttp_t *llhttp, const char *at, size_t size)
{
    struct reading *reading = llhttp->data;
    struct http_parser *parser = reading->parser;
    if (!size)
        return HPE_OK;
    if (scan_framing(reading, at))
        parser->fault = reading->take(reading->context, at, size);
    reading->unscanned = at + size;
    parser->scanned = 0;
    parser->last = '\0';
    return parser->fault.status ? HPE_USER : HPE_OK;
}

/* Only a trailer can have given a chunked body a length. */
static int on_message_complete(llhttp_t *llhttp)
{
    struct reading *reading = llhttp->data;
    if (!reading->head && llhttp->flags & F_CHUNKED && llhttp->flags & F_CONTENT_LENGTH) {
        refuse(reading->parser, 400, AMBIGUOUS_LENGTH);
        return HPE_USER;
    }
    reading->is_complete = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
    .on_header_field = on_header_field,
    .on_header_value = on_header_value,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

/* Returns where it has stopped, or NULL after a fault. */
static const char *execute(struct reading *reading, struct resp_string input)
{
    llhttp_t *llhttp = &reading->parser->llhttp;
    llhttp->data = reading;
    llhttp_errno_t result = llhttp_execute(llhttp, input.bytes, input.size);
    if (result == HPE_OK)
        return input.bytes + input.size;
    if (reading->is_complete)
        return llhttp_get_error_pos(llhttp);
    refuse(reading->parser, 400, llhttp_get_error_reason(llhttp));
    return NULL;
}

/* ---- The head ---- */

static bool is_within_limits(struct http_parser *parser, size_t size)
{
    if (!parser->line_start && size > HTTP_MAX_REQUEST_LINE)
        return refuse(parser, 414, "the request line is over 8 KiB");
    return size <= HTTP_MAX_HEAD || refuse(parser, 431, "the headers are over 64 KiB");
}

/* Returns the size of the head, or 0 if it is not all there or is faulty. */
static size_t find_end_of_head(struct http_parser *parser, struct resp_string input)
{
    /* Another protocol's client may wait for an answer before it sends any line end. */
    if (*input.bytes < 'A' || *input.bytes > 'Z')
        return refuse(parser, 400, "this is not HTTP");
    for (const char *feed;
         (feed = memchr(input.bytes + parser->scanned, '\n', input.size - parser->scanned));) {
        const char *line = input.bytes + parser->line_start;
        parser->scanned = (size_t)(feed + 1 - input.bytes);
        if (!is_within_limits(parser, parser->scanned))
            return 0;
        if (memchr(line, '\r', (size_t)(feed - line)) != feed - 1)
            return refuse(parser, 400, BAD_LINE_END);
        if (is_blank(*line))
            return refuse(parser, 400, FOLDED_LINE);
        if (feed - line == 1)
            return parser->scanned;
        parser->line_start = parser->scanned;
    }
    parser->scanned = input.size;
    is_within_limits(parser, input.size);
    return 0;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* It must be the method in capitals, one space, the target, one space and the version. */
static bool read_request_line(struct http_parser *parser, struct http_head *head, const char *start)
{
    static const char http[] = " HTTP/";
    const char *end = rawmemchr(start, '\r'), *space = start;
    head->line = (struct resp_string){start, (size_t)(end - start)};
    while ((*space >= 'A' && *space <= 'Z') || *space == '-' || *space == '_')
        space++;
    const char *version = *space == ' ' ? memchr(space + 1, ' ', (size_t)(end - space - 1)) : NULL;
    if (!version || end - version != sizeof " HTTP/1.1" - 1 ||
        memcmp(version, http, strlen(http)) != 0 || !is_digit(end[-3]) || end[-2] != '.' ||
        !is_digit(end[-1]))
        return refuse(parser, 400, "the request line is not METHOD TARGET HTTP/1.1");
    head->method = (struct resp_string){start, (size_t)(space - start)};
    head->target = (struct resp_string){space + 1, (size_t)(version - space - 1)};
    head->minor_version = (unsigned)(end[-1] - '0');
    if (end[-3] != '1' || head->minor_version > 1)
        return refuse(parser, 505, "only HTTP/1.0 and HTTP/1.1 are spoken here");
    return !resp_is(head->method, "CONNECT") || refuse(parser, 501, "this is no proxy");
}

/* llhttp gets a stand-in for the request line, since it knows only a list of methods, and refuses
 * the UTF-8 that curl and nginx pass on in a target. Neither has any bearing on the framing. */
static bool execute_head(struct reading *reading, struct resp_string input)
{
    const char *line = reading->head->minor_version ? "PUT / HTTP/1.1" : "PUT / HTTP/1.0";
    size_t size = reading->head->line.size;
    return execute(reading, (struct resp_string){line, strlen(line)}) &&
           execute(reading, (struct resp_string){input.bytes + size, input.size - size});
}

static bool is_host(struct resp_string host)
{
    for (size_t i = 0; i < host.size; i++)
        if ((unsigned char)host.bytes[i] - (unsigned)'!' > '~' - '!' ||
            strchr("/\\?#@,\"<>", host.bytes[i]))
            return false;
    return true;
}

static size_t size_of_scheme(struct resp_string target)
{
    for (const char *const *scheme = (const char *const[]){"http://", "https://", NULL}; *scheme;
         scheme++)
        if (target.size > strlen(*scheme) &&
            strncasecmp(target.bytes, *scheme, strlen(*scheme)) == 0)
            return strlen(*scheme);
    return 0;
}

static bool read_target(struct http_parser *parser, struct http_head *head)
{
    struct resp_string *target = &head->target;
    if (!target->size || memchr(target->bytes, '#', target->size) ||
        memchr(target->bytes, '\t', target->size) || !http_frame_is_value(*target))
        return refuse(parser, 400, "the target is malformed");
    if (*target->bytes == '/' || (resp_is(*target, "*") && resp_is(head->method, "OPTIONS")))
        return true;
    size_t start = size_of_scheme(*target), end = start;
    while (end < target->size && !strchr("/?", target->bytes[end]))
        end++;
    head->host = (struct resp_string){target->bytes + start, end - start};
    *target = (struct resp_string){target->bytes + end, target->size - end};
    return (start && head->host.size && is_host(head->host)) ||
           refuse(parser, 400, "the target is neither a path nor an http URL");
}

static bool is_plainly_chunked(const struct http_parser *parser, const struct http_head *head,
                               struct resp_string coding)
{
    return head->minor_version && resp_is(coding, "chunked") && parser->llhttp.flags & F_CHUNKED &&
           !http_parser_find_header(head, "Content-Length").bytes;
}

static bool read_headers(struct http_parser *parser, struct http_head *head)
{
    unsigned hosts = 0, codings = 0;
    for (size_t i = 0; i < head->header_count; i++) {
        struct resp_string name = head->headers[i].name, value = head->headers[i].value;
        if (!http_frame_is_name(name) || !http_frame_is_value(value))
            return refuse(parser, 400, "a header is malformed");
        if (resp_is(name, "Host")) {
            head->host = value;
            if (hosts++ || !is_host(value))
                return refuse(parser, 400, "the Host header is repeated or malformed");
        } else if (resp_is(name, "Transfer-Encoding")) {
            if (codings++ || !is_plainly_chunked(parser, head, value))
                return refuse(parser, 400, AMBIGUOUS_LENGTH);
        } else if (resp_is(name, "Expect") && head->minor_version) {
            if (!(head->expects_continue = resp_is(value, "100-continue")))
                return refuse(parser, 417, "the only expectation is 100-continue");
        }
    }
    if (!hosts && head->minor_version)
        return refuse(parser, 400, "the Host header is missing");
    return true;
}

enum http_progress http_parser_read_head(struct http_parser *parser, struct resp_string input,
                                         size_t *used, struct http_head *head)
{
    memset(head, 0, offsetof(struct http_head, headers));
    /* Some clients send an empty line after a body. */
    for (*used = 0; !parser->scanned && input.size >= 2 && memcmp(input.bytes, "\r\n", 2) == 0;
         *used += 2)
        input = (struct resp_string){input.bytes + 2, input.size - 2};
    if (!input.size || (input.size == 1 && *input.bytes == '\r'))
        return HTTP_NEEDS_MORE;
    input.size = find_end_of_head(parser, input);
    if (!input.size)
        return parser->fault.status ? HTTP_FAULTY : HTTP_NEEDS_MORE;

    struct reading reading = {.parser = parser, .head = head};
    llhttp_init(&parser->llhttp, HTTP_REQUEST, &settings);
    if (!read_request_line(parser, head, input.bytes) || !execute_head(&reading, input) ||
        !read_headers(parser, head) || !read_target(parser, head))
        return HTTP_FAULTY;
    *used += input.size;
    parser->state = reading.is_complete ? HTTP_PARSER_HEAD : HTTP_PARSER_BODY;
    parser->scanned = parser->line_start = 0;
    parser->last = '\n';
    return HTTP_COMPLETE;
}

enum http_progress http_parser_read_body(struct http_parser *parser, struct resp_string input,
                                         size_t *used, http_body_taker *take, void *context)
{
    struct reading reading = {
        .parser = parser, .unscanned = input.bytes, .take = take, .context = context};
    const char *end = execute(&reading, input);
    *used = 0;
    if (!end || !scan_framing(&reading, end))
        return HTTP_FAULTY;
    *used = (size_t)(end - input.bytes);
    if (!reading.is_complete)
        return HTTP_NEEDS_MORE;
    parser->state = HTTP_PARSER_HEAD;
    parser->scanned = 0;
    return HTTP_COMPLETE;
}

struct resp_string http_parser_find_header(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (resp_is(head->headers[i].name, name))
            return head->headers[i].value;
    return (struct resp_string){NULL, 0};
}
