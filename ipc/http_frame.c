#include "ipc/http_frame.h"

#include <string.h>

#define WORD(text)             \
    {                          \
        text, sizeof(text) - 1 \
    }

static const bool is_token_byte[256] = {
    ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['^' ... 'z'] = true, ['#' ... '\''] = true,
    ['!'] = true,         ['*'] = true,         ['+'] = true,         ['-'] = true,
    ['.'] = true,         ['|'] = true,         ['~'] = true};

bool http_frame_is_name(struct resp_string name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!is_token_byte[(unsigned char)name.bytes[i]])
            return false;
    return name.size > 0;
}

static bool has_control(const char *bytes, size_t size)
{
    unsigned char found = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        found |= ((byte < ' ') & (byte != '\t')) | (byte == 0x7f);
    }
    return found;
}

/* The compiler checks a block of a fixed size in one step. The last may overlap the one before. */
bool http_frame_is_value(struct resp_string value)
{
    enum { BLOCK = 16 };
    if (value.size < BLOCK)
        return !has_control(value.bytes, value.size);
    for (size_t at = 0; at < value.size - BLOCK; at += BLOCK)
        if (has_control(value.bytes + at, BLOCK))
            return false;
    return !has_control(value.bytes + value.size - BLOCK, BLOCK);
}

bool http_frame_is_servers_header(struct resp_string name)
{
    static const struct resp_string names[] = {
        WORD("Content-Length"), WORD("Transfer-Encoding"), WORD("Connection"),
        WORD("Keep-Alive"),     WORD("Proxy-Connection"),  WORD("TE"),
        WORD("Trailer"),        WORD("Upgrade"),           WORD("Date"),
        WORD("Server")};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (name.size == names[i].size && resp_is(name, names[i].bytes))
            return true;
    return false;
}

static bool is_header_line(struct resp_string line)
{
    const char *colon = memchr(line.bytes, ':', line.size);
    struct resp_string name = {line.bytes, colon ? (size_t)(colon - line.bytes) : 0};
    return http_frame_is_name(name) && !http_frame_is_servers_header(name);
}

static bool is_sound_text(const char *text, size_t size)
{
    for (const char *at = text, *end = text + size; at < end;) {
        const char *cr = memchr(at, '\r', (size_t)(end - at) - 1);
        if (!cr || cr[1] != '\n')
            return false;
        struct resp_string line = {at, (size_t)(cr - at)};
        if (!http_frame_is_value(line) || (at > text && !is_header_line(line)))
            return false;
        at = cr + 2;
    }
    return size > 0;
}

bool http_frame_read_response(const char *bytes, size_t size, struct http_frame_response *response)
{
    if (size < sizeof *response)
        return false;
    memcpy(response, bytes, sizeof *response);
    return response->status >= 200 && response->status <= 599 &&
           response->text_size <= HTTP_FRAME_MAX_TEXT &&
           response->text_size <= size - sizeof *response &&
           is_sound_text(bytes + sizeof *response, response->text_size);
}
