#include "ipc/resp_request.h"

#include "ipc/array.h"
#include "ipc/buffer.h"
#include "ipc/digits.h"

#include <stdlib.h>
#include <strings.h>

enum { MAX_DIGITS = 18 };

static enum resp_result invalid(struct resp_progress *progress, const char *cause)
{
    progress->error = cause;
    return RESP_INVALID;
}

/* Reads the digits and line end after the type byte at *at, and moves past them. */
static inline enum resp_result read_length(const char **at, const char *end, size_t *length)
{
    const char *first = *at + 1, *next = first;
    size_t value = 0;
    for (; next < end && *next >= '0' && *next <= '9'; next++) {
        if (next - first == MAX_DIGITS)
            return RESP_INVALID;
        value = 10 * value + (size_t)(*next - '0');
    }
    if (next < end && (next == first || *next != '\r'))
        return RESP_INVALID;
    if (end - next < 2)
        return RESP_PARTIAL;
    if (next[1] != '\n')
        return RESP_INVALID;
    *at = next + 2;
    *length = value;
    return RESP_COMPLETE;
}

static enum resp_result measure_array(struct resp_progress *progress, const char *bytes,
                                      size_t size, const struct resp_limits *limits)
{
    const char *at = bytes + progress->size, *end = bytes + size;
    enum resp_result result;
    if (!progress->size) {
        if ((result = read_length(&at, end, &progress->words_left)) != RESP_COMPLETE)
            return result == RESP_INVALID ? invalid(progress, "invalid array length") : result;
        if (progress->words_left > limits->max_arguments + 1)
            return invalid(progress, "the request has more arguments than max_arguments");
        progress->size = (size_t)(at - bytes);
    }
    for (; progress->words_left; progress->words_left--) {
        size_t length;
        if (at == end)
            return RESP_PARTIAL;
        if (*at != '$')
            return invalid(progress, "expected '$', since arguments are strings");
        if ((result = read_length(&at, end, &length)) != RESP_COMPLETE)
            return result == RESP_INVALID ? invalid(progress, "invalid string length") : result;
        if ((size_t)(at - bytes) + length + 2 > limits->max_request)
            return invalid(progress, "the request is larger than max_request");
        if ((size_t)(end - at) < length + 2)
            return RESP_PARTIAL;
        at += length + 2;
        if (at[-2] != '\r' || at[-1] != '\n')
            return invalid(progress, "a string does not end where its length says");
        progress->size = (size_t)(at - bytes);
    }
    return RESP_COMPLETE;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;
    return at;
}

/* *at is just past a backslash between double quotes. */
static char read_escape(const char **at, const char *end)
{
    static const char letters[] = "nrtba", meanings[] = "\n\r\t\b\a";
    const char *next = (*at)++;
    if (*next == 'x' && end - next > 2 && digits_hex(next[1]) >= 0 && digits_hex(next[2]) >= 0) {
        *at += 2;
        return (char)(16 * digits_hex(next[1]) + digits_hex(next[2]));
    }
    const char *letter = memchr(letters, *next, sizeof letters - 1);
    return *(letter ? meanings + (letter - letters) : next);
}

/* Moves past one word of an inline command, copying its text to *out if `out` is given. A quote
 * counts only at the start of a word, so that O'Brien needs none. False on an unbalanced quote. */
static bool read_inline_word(const char **cursor, const char *end, char **out)
{
    const char *at = *cursor;
    char quote = (char)(*at == '"' || *at == '\'' ? *at++ : 0);
    while (at < end && (quote ? *at != quote : !is_blank(*at))) {
        char byte = *at++;
        if (byte == '\\' && at < end && (quote == '"' || (quote && *at == quote)))
            byte = read_escape(&at, end);
        if (out)
            *(*out)++ = byte;
    }
    if (quote && (end - at < 2 || !is_blank(*++at)))
        return false;
    *cursor = at;
    return true;
}

/* Whoever can make a web client or a proxy post to the socket must not get the body run as jobs.
 * The Host header gives away a request whose first line is unusual. */
static bool is_http(const char *line, const char *end)
{
    static const char version[] = " HTTP/", host[] = "host:";
    while (end > line && is_blank(end[-1]))
        end--;
    size_t size = (size_t)(end - line), tail = strlen(version) + strlen("1.1");
    if (size >= strlen(host) && strncasecmp(line, host, strlen(host)) == 0)
        return size == strlen(host) || is_blank(line[strlen(host)]);
    if (size <= tail || memcmp(end - tail, version, strlen(version)) != 0 || end[-2] != '.')
        return false;
    const char *target = (const char *)memchr(line, ' ', size) + 1;
    return *target == '/' || *target == '*' || memmem(target, (size_t)(end - target), "://", 3);
}

static enum resp_result measure_inline(struct resp_progress *progress, const char *bytes,
                                       size_t size, const struct resp_limits *limits)
{
    const char *end = memchr(bytes + progress->size, '\n', size - progress->size);
    progress->size = end ? (size_t)(++end - bytes) : size;
    if (progress->size > limits->max_request)
        return invalid(progress, "the request is larger than max_request");
    if (progress->size > RESP_MAX_INLINE)
        return invalid(progress, "an inline command is longer than 1 MiB");
    if (!end)
        return RESP_PARTIAL;
    if (is_http(bytes, end))
        return invalid(progress, "this socket speaks RESP, not HTTP");
    size_t words = 0;
    for (const char *at = bytes; (at = skip_blanks(at, end)) < end; words++)
        if (!read_inline_word(&at, end, NULL))
            return invalid(progress, "unbalanced quotes in an inline command");
    if (words > limits->max_arguments + 1)
        return invalid(progress, "the request has more arguments than max_arguments");
    return RESP_COMPLETE;
}

enum resp_result resp_measure(struct resp_progress *progress, const char *bytes, size_t size,
                              const struct resp_limits *limits)
{
    if (!size)
        return RESP_PARTIAL;
    return *bytes == '*' ? measure_array(progress, bytes, size, limits)
                         : measure_inline(progress, bytes, size, limits);
}

static inline void add_word(struct resp_words *words, char *bytes, size_t size)
{
    if (words->count == words->capacity)
        words->words = buffer_must(
            array_make_room(words->words, &words->capacity, words->count, sizeof *words->words));
    bytes[size] = '\0';
    words->words[words->count++] = (struct resp_string){bytes, size};
}

void resp_split(char *bytes, size_t size, struct resp_words *words)
{
    const char *at = bytes, *end = bytes + size;
    words->count = 0;
    if (*bytes == '*') {
        size_t count = 0, length = 0;
        for (read_length(&at, end, &count); count--; at += length + 2) {
            read_length(&at, end, &length);
            add_word(words, bytes + (at - bytes), length);
        }
        return;
    }
    for (; (at = skip_blanks(at, end)) < end; at++) {
        char *start = bytes + (at - bytes), *out = start;
        read_inline_word(&at, end, &out);
        add_word(words, start, (size_t)(out - start));
    }
}

struct resp_string resp_name(const char *bytes, size_t size)
{
    const char *at = bytes, *end = bytes + size;
    size_t length = 0;
    if (*bytes == '*') {
        read_length(&at, end, &length);
        if (!length)
            return (struct resp_string){0};
        read_length(&at, end, &length);
        return (struct resp_string){at, length};
    }
    const char *start = at = skip_blanks(at, end);
    if (start == end)
        return (struct resp_string){0};
    read_inline_word(&at, end, NULL);
    size_t quotes = *start == '"' || *start == '\'';
    return (struct resp_string){start + quotes, (size_t)(at - start) - 2 * quotes};
}
