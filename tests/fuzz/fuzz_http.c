/* Any bytes as a connection's requests, and as a worker's response.
 *
 * The requests must read the same however they arrive, and each that is accepted must end where a
 * second, simple reader says. Each then goes the way to an application's variables. */
#include "daemon/broker/front/http_request.h"
#include "daemon/broker/in_force.h"
#include "daemon/runtimes/http/variables.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns the line after this one, which has no CR or LF but those at its end. */
static const char *skip_line(const char *at)
{
    at += strcspn(at, "\r\n");
    assert(at[0] == '\r' && at[1] == '\n');
    return at + 2;
}

static bool starts_with(const char *at, const char *word)
{
    return strncasecmp(at, word, strlen(word)) == 0;
}

static const char *skip_chunks(const char *at)
{
    for (;;) {
        size_t size = strtoull(at, NULL, 16);
        assert(isxdigit(*at) && strchr(";\r", at[strspn(at, "0123456789abcdefABCDEF")]));
        at = skip_line(at);
        if (!size)
            break;
        assert(starts_with(at + size, "\r\n"));
        at += size + 2;
    }
    while (*at != '\r')
        at = skip_line(at);
    return skip_line(at);
}

static const char *skip_request(const char *at)
{
    size_t length = 0, framings = 0;
    bool is_chunked = false;
    for (at = skip_line(at + strspn(at, "\r\n")); *at != '\r'; at = skip_line(at)) {
        assert(at[strcspn(at, ": \t\r")] == ':');
        if (starts_with(at, "Content-Length:"))
            framings++, length = strtoull(strchr(at, ':') + 1, NULL, 10);
        if (starts_with(at, "Transfer-Encoding:"))
            framings++, is_chunked = true;
    }
    assert(framings <= 1);
    return is_chunked ? skip_chunks(skip_line(at)) : skip_line(at) + length;
}

static void note_variables(struct http_request *request, struct buffer *notes)
{
    struct buffer *payload = http_request_finish(request);
    struct variables variables;
    variables_read(&variables, (struct resp_string){buffer_bytes(payload), buffer_size(payload)},
                   NULL);
    const struct brood_request *read = &variables.request;
    for (size_t i = 0; i < read->variable_count; i++) {
        buffer_printf(notes, "%s=%s\n", read->variables[i].name.ptr, read->variables[i].value.ptr);
        for (size_t j = 0; j < i; j++)
            assert(strcmp(read->variables[i].name.ptr, read->variables[j].name.ptr) != 0);
    }
    buffer_append(notes, read->body, read->body_size);
    buffer_truncate(payload, 0);
}

struct reader {
    struct http_parser parser;
    struct http_request request;
    struct account account;
};

/* The input is a copy of exactly its size, so that a read past it is caught. */
static enum http_progress read_some(struct reader *reader, const char *bytes, size_t size,
                                    size_t *used)
{
    static const struct http_peer peer = {.kind = HTTP_PEER_UNIX};
    char *copy = memcpy(buffer_must(malloc(size)), bytes, size);
    struct resp_string input = {copy, size};
    struct http_head head;
    enum http_progress progress;
    if (reader->parser.state == HTTP_PARSER_BODY) {
        progress = http_parser_read_body(&reader->parser, input, used, http_request_add_body,
                                         &reader->request);
    } else if ((progress = http_parser_read_head(&reader->parser, input, used, &head)) ==
               HTTP_COMPLETE) {
        struct http_visitor visitor = http_peer_visitor(&peer, &head, &(struct conf_networks){0});
        if (http_request_begin(&reader->request, &reader->account, &head, &peer, &visitor).status)
            progress = HTTP_FAULTY;
    }
    free(copy);
    return progress;
}

/* `text` has a NUL after it, and arrives `step` bytes at a time. */
static struct buffer read_requests(const char *text, size_t size, size_t step)
{
    struct reader reader = {0};
    struct buffer notes = {0};
    enum http_progress progress = HTTP_NEEDS_MORE;
    for (size_t arrived = 0, done = 0, start = 0, used; progress != HTTP_FAULTY; done += used) {
        if (progress == HTTP_NEEDS_MORE || done == arrived) {
            if (arrived == size)
                break;
            arrived += step < size - arrived ? step : size - arrived;
        }
        progress = read_some(&reader, text + done, arrived - done, &used);
        if (progress == HTTP_COMPLETE && reader.parser.state == HTTP_PARSER_HEAD) {
            assert(skip_request(text + start) == text + done + used);
            start = done + used;
            note_variables(&reader.request, &notes);
        }
    }
    buffer_printf(&notes, "%d %u", progress == HTTP_FAULTY, reader.parser.fault.status);
    http_request_clear(&reader.request, true);
    assert(!account_total);
    return notes;
}

static void check_response(const char *text, size_t size)
{
    struct http_frame_response head = {.status = 200, .text_size = (uint32_t)size};
    char *frame = buffer_must(malloc(sizeof head + size));
    memcpy(mempcpy(frame, &head, sizeof head), text, size);
    if (http_frame_read_response(frame, sizeof head + size, &head))
        for (const char *at = skip_line(text); at < text + size; at = skip_line(at))
            assert(*at != ':' && at[strcspn(at, ": \t\r")] == ':' &&
                   !starts_with(at, "Content-Length:") && !starts_with(at, "Transfer-Encoding:"));
    free(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct conf conf = {
        .max_request = 1 << 20, .max_client_buffer = 1 << 30, .max_total_buffer = 1 << 30};
    in_force = &conf;
    char *text = memcpy(buffer_must(calloc(1, size + 1)), data, size);
    struct buffer whole = read_requests(text, size, size);
    for (size_t step = 1; step < size; step = 4 * step + 3) {
        struct buffer pieces = read_requests(text, size, step);
        assert(pieces.end == whole.end && memcmp(pieces.data, whole.data, whole.end) == 0);
        buffer_free(&pieces);
    }
    buffer_free(&whole);
    check_response(text, size);
    free(text);
    return 0;
}
