#include "ipc/resp_reply.h"

#include "ipc/digits.h"

#include <stdint.h>
#include <string.h>

static bool is_integer(struct resp_string text, size_t most_digits)
{
    size_t first = text.size && *text.bytes == '-';
    for (size_t i = first; i < text.size; i++)
        if (text.bytes[i] < '0' || text.bytes[i] > '9')
            return false;
    return text.size > first && text.size - first <= most_digits;
}

static bool parse_length(struct resp_string text, size_t *length)
{
    uint64_t number;
    bool is_valid = digits_read(text.bytes, text.size, 10, &number);
    *length = number;
    return is_valid;
}

enum resp_result resp_read_token(const char **at, const char *end, struct resp_token *token)
{
    const char *start = *at, *next = start;
    while (next < end && *next != '\r' && *next != '\n')
        next++;
    if (end - next < 2)
        return RESP_PARTIAL;
    if (next == start || next[0] != '\r' || next[1] != '\n')
        return RESP_INVALID;
    struct resp_string line = {start + 1, (size_t)(next - start) - 1};
    *token = (struct resp_token){.type = *start, .text = line};
    next += 2;

    bool valid = true;
    switch (token->type) {
    case '$':
        if (line.size == 2 && memcmp(line.bytes, "-1", 2) == 0) {
            token->type = '_';
            break;
        }
        if (!parse_length(line, &token->text.size))
            return RESP_INVALID;
        if ((size_t)(end - next) < token->text.size + 2)
            return RESP_PARTIAL;
        token->text.bytes = next;
        next += token->text.size + 2;
        valid = next[-2] == '\r' && next[-1] == '\n';
        break;
    case '*':
    case '%':
        valid = parse_length(line, &token->children);
        token->children *= token->type == '%' ? 2 : 1;
        break;
    case ':':
        valid = is_integer(line, 19);
        break;
    case '(':
        valid = is_integer(line, SIZE_MAX);
        break;
    case '_':
        valid = line.size == 0;
        break;
    case '#':
        valid = line.size == 1 && (*line.bytes == 't' || *line.bytes == 'f');
        break;
    default:
        valid = token->type == '+' || token->type == '-' || token->type == ',';
    }
    if (valid)
        *at = next;
    return valid ? RESP_COMPLETE : RESP_INVALID;
}

enum resp_result resp_measure_reply(struct resp_progress *progress, const char *bytes, size_t size)
{
    if (!size)
        return RESP_PARTIAL;
    if (!progress->size)
        progress->words_left = 1;
    for (const char *at = bytes + progress->size; progress->words_left;) {
        struct resp_token token;
        enum resp_result result = resp_read_token(&at, bytes + size, &token);
        if (result != RESP_COMPLETE)
            return result;
        progress->words_left += token.children - 1;
        progress->size = (size_t)(at - bytes);
    }
    return RESP_COMPLETE;
}
