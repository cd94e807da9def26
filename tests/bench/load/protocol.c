#include "tests/bench/load/protocol.h"

#include "ipc/resp_write.h"
#include "tests/bench/gearman.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* The words are the command. */
static void resp_encode(struct buffer *out, char **words)
{
    resp_write_words(&(struct resp_writer){.out = out}, (const char *const *)words);
}

/* The body is the whole value, short of its last line ending. */
static size_t resp_parse(const char *bytes, size_t size, struct protocol_reply *reply)
{
    size_t at = reply->parsed;
    for (size_t values = reply->values_left ?: 1; values; values--) {
        size_t number = 0;
        if (at >= size)
            return 0;
        reply->parsed = at;
        reply->values_left = values;
        char type = bytes[at++];
        bool null = at < size && bytes[at] == '-';
        for (; at < size && bytes[at] != '\r'; at++)
            number = number * 10 + (size_t)(bytes[at] - '0');
        at += 2;
        if (type == '-')
            reply->failed = true;
        else if (type == '$' && !null)
            at += number + 2;
        else if (type == '*' && !null)
            values += number;
        else if (type == '%')
            values += 2 * number;
    }
    if (at > size)
        return 0;
    reply->body = bytes;
    reply->size = at - 2;
    return at;
}

/* The words are a path, a body that makes it a POST unless it is empty, and header lines. */
static void http_encode(struct buffer *out, char **words)
{
    const char *body = words[1] ?: "";
    buffer_printf(out, "%s %s HTTP/1.1\r\nHost: bench\r\n", *body ? "POST" : "GET", words[0]);
    for (char **header = words + (words[1] ? 2 : 1); *header; header++)
        buffer_printf(out, "%s\r\n", *header);
    if (*body)
        buffer_printf(out, "Content-Length: %zu\r\n", strlen(body));
    buffer_printf(out, "\r\n%s", body);
}

static size_t http_parse(const char *bytes, size_t size, struct protocol_reply *reply)
{
    static const char field[] = "Content-Length:", success[] = "HTTP/1.1 200";
    const char *line = bytes, *length = NULL;
    for (const char *feed;; line = feed + 1) {
        if (!(feed = memchr(line, '\n', size - (size_t)(line - bytes))))
            return 0;
        if (*line == '\r')
            break;
        if (strncasecmp(line, field, strlen(field)) == 0)
            length = line;
    }
    size_t header = (size_t)(line - bytes) + 2;
    reply->failed = !length || strncmp(bytes, success, strlen(success)) != 0;
    reply->body = bytes + header;
    reply->size = length ? strtoul(length + strlen(field), NULL, 10) : 0;
    return size - header < reply->size ? 0 : header + reply->size;
}

enum { FCGI_BEGIN = 1, FCGI_END = 3, FCGI_PARAMS = 4, FCGI_STDIN = 5, FCGI_STDOUT = 6 };
enum { FCGI_HEADER_SIZE = 8, FCGI_LARGEST = 65528, FCGI_RESPONDER = 1, FCGI_KEEP_CONN = 1 };

static void fastcgi_record(struct buffer *out, unsigned char type, const void *data, size_t size)
{
    unsigned char header[FCGI_HEADER_SIZE] = {1, type, 0, 1, size >> 8, size & 0xff};
    buffer_append(out, header, sizeof header);
    buffer_append(out, data, size);
}

static void fastcgi_parameter(struct buffer *out, const char *name, const char *value)
{
    uint32_t long_form = 1u << 31;
    uint32_t sizes[] = {htonl(long_form | strlen(name)), htonl(long_form | strlen(value))};
    buffer_append(out, sizes, sizeof sizes);
    buffer_printf(out, "%s%s", name, value);
}

/* As many records as the bytes need, and the empty one that ends them. */
static void fastcgi_stream(struct buffer *out, unsigned char type, const char *bytes, size_t size)
{
    for (size_t part = 1; part; bytes += part, size -= part) {
        part = size < FCGI_LARGEST ? size : FCGI_LARGEST;
        fastcgi_record(out, type, bytes, part);
    }
}

/* The words are a script's path, the query string, a body that makes it a POST unless it is empty,
 * and the names and values of further parameters. */
static void fastcgi_encode(struct buffer *out, char **words)
{
    unsigned char begin[8] = {0, FCGI_RESPONDER, FCGI_KEEP_CONN};
    struct buffer parameters = {0};
    const char *body = words[2] ?: "";
    char length[24];
    snprintf(length, sizeof length, "%zu", strlen(body));
    fastcgi_parameter(&parameters, "REQUEST_METHOD", *body ? "POST" : "GET");
    fastcgi_parameter(&parameters, "SCRIPT_FILENAME", words[0]);
    fastcgi_parameter(&parameters, "QUERY_STRING", words[1]);
    if (*body)
        fastcgi_parameter(&parameters, "CONTENT_LENGTH", length);
    for (char **pair = words + (words[2] ? 3 : 2); *pair; pair += 2)
        fastcgi_parameter(&parameters, pair[0], pair[1]);
    fastcgi_record(out, FCGI_BEGIN, begin, sizeof begin);
    fastcgi_stream(out, FCGI_PARAMS, buffer_bytes(&parameters), buffer_size(&parameters));
    fastcgi_stream(out, FCGI_STDIN, body, strlen(body));
    buffer_free(&parameters);
}

/* The body is the last record of standard output. */
static size_t fastcgi_parse(const char *bytes, size_t size, struct protocol_reply *reply)
{
    *reply = (struct protocol_reply){.body = bytes};
    for (size_t at = 0; at + FCGI_HEADER_SIZE <= size;) {
        const unsigned char *header = (const unsigned char *)bytes + at;
        size_t content = (size_t)header[4] << 8 | header[5];
        if (header[1] == FCGI_STDOUT && content) {
            reply->body = bytes + at + FCGI_HEADER_SIZE;
            reply->size = content;
        }
        at += FCGI_HEADER_SIZE + content + header[6];
        if (header[1] == FCGI_END)
            return at <= size ? at : 0;
    }
    return 0;
}

/* The words are a function and its argument. */
static void gearman_encode(struct buffer *out, char **words)
{
    const char *arguments[] = {words[0], "", words[1] ? words[1] : "", NULL};
    gearman_write(out, GEARMAN_SUBMIT_JOB, arguments);
}

static size_t gearman_parse(const char *bytes, size_t size, struct protocol_reply *reply)
{
    struct gearman_packet packet;
    size_t at = 0;
    do {
        size_t length = gearman_read(bytes + at, size - at, &packet);
        if (!length)
            return 0;
        at += length;
    } while (packet.type == GEARMAN_JOB_CREATED);
    *reply = (struct protocol_reply){
        .body = packet.data, .size = packet.size, .failed = packet.type != GEARMAN_WORK_COMPLETE};
    return at;
}

static const struct protocol protocols[] = {
    {"resp2", NULL, resp_encode, resp_parse},
    {"resp3", "*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n", resp_encode, resp_parse},
    {"http", NULL, http_encode, http_parse},
    {"fastcgi", NULL, fastcgi_encode, fastcgi_parse},
    {"gearman", NULL, gearman_encode, gearman_parse},
};

const struct protocol *protocol_find(const char *name)
{
    for (size_t i = 0; i < sizeof protocols / sizeof *protocols; i++)
        if (strcmp(protocols[i].name, name) == 0)
            return &protocols[i];
    return NULL;
}
