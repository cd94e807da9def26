#include "daemon/runtimes/table/render.h"

/* The letter that follows a backslash, for each byte that needs one. */
static const char ESCAPES[256] = {
    [0 ... 7] = 'u', ['\b'] = 'b', ['\t'] = 't',      ['\n'] = 'n', ['\v'] = 'u',
    ['\f'] = 'f',    ['\r'] = 'r', [14 ... 31] = 'u', ['"'] = '"',  ['\\'] = '\\',
};

void render_string(struct buffer *out, struct resp_string text)
{
    const char *at = text.bytes, *end = at + text.size;
    for (buffer_append(out, "\"", 1);; at++) {
        char *start = buffer_reserve(out, (size_t)(end - at) + 1), *to = start;
        while (at < end && !ESCAPES[(unsigned char)*at])
            *to++ = *at++;
        *to++ = at < end ? '\\' : '"';
        buffer_commit(out, (size_t)(to - start));
        if (at == end)
            return;
        const char *letter = &ESCAPES[(unsigned char)*at];
        if (*letter == 'u')
            buffer_printf(out, "u%04x", *at);
        else
            buffer_append(out, letter, 1);
    }
}

void render_row(struct buffer *out, const struct columns *columns, const struct table_row *row)
{
    for (size_t i = 0, count = render_member_count(columns, row); i < count; i++) {
        struct member member = render_member(columns, row, i);
        buffer_append(out, i ? "," : "{", 1);
        buffer_append(out, member.column->label.bytes, member.column->label.size);
        if (member.kind == ROW_STRING)
            render_string(out, member.value);
        else
            buffer_append(out, member.value.bytes, member.value.size);
    }
    buffer_append(out, "}", 1);
}
