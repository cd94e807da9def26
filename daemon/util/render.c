#include "daemon/util/render.h"

#include "daemon/util/json_text.h"
#include "ipc/resp_reply.h"
#include "ipc/resp_write.h"

#include <ctype.h>

struct cursor {
    const char *at, *end;
    struct buffer *out;
};

static inline void put(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

static void put_json_string(struct buffer *out, struct resp_string text, bool is_key)
{
    if (json_text_quote(out, text))
        return;
    put(out, is_key ? "\"hex:" : "{\"hex\":\"");
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.bytes[i];
        char digits[] = {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
        buffer_append(out, digits, sizeof digits);
    }
    put(out, is_key ? "\"" : "\"}");
}

static void put_json(struct cursor *cursor, int depth);

/* JSON has only strings for keys, so any other is given as its JSON text. */
static void put_json_key(struct cursor *cursor, int depth)
{
    struct resp_token token;
    if (*cursor->at == '$' || *cursor->at == '+') {
        resp_read_token(&cursor->at, cursor->end, &token);
        put_json_string(cursor->out, token.text, true);
        return;
    }
    struct buffer text = {0}, *out = cursor->out;
    cursor->out = &text;
    put_json(cursor, depth);
    cursor->out = out;
    put_json_string(out, (struct resp_string){text.data, buffer_size(&text)}, true);
    buffer_free(&text);
}

static void put_json_children(struct cursor *cursor, const struct resp_token *token, int depth)
{
    bool is_map = token->type == '%';
    buffer_append(cursor->out, is_map ? "{" : "[", 1);
    /* No job nests this deep, so only another kind of server could be cut short. */
    for (size_t i = 0; i < token->children && depth <= 2 * RESP_MAX_DEPTH; i++) {
        if (i)
            buffer_append(cursor->out, is_map && i % 2 ? ":" : ",", 1);
        if (is_map && i % 2 == 0)
            put_json_key(cursor, depth + 1);
        else
            put_json(cursor, depth + 1);
    }
    buffer_append(cursor->out, is_map ? "}" : "]", 1);
}

static void put_json(struct cursor *cursor, int depth)
{
    struct resp_token token;
    struct buffer *out = cursor->out;
    resp_read_token(&cursor->at, cursor->end, &token);
    struct resp_string text = token.text;
    /* That leaves out inf and nan, which JSON lacks. */
    bool is_number = (token.type == ':' || token.type == '(' || token.type == ',') && text.size &&
                     isdigit((unsigned char)text.bytes[text.size - 1]);
    if (token.type == '*' || token.type == '%') {
        put_json_children(cursor, &token, depth);
    } else if (token.type == '_') {
        put(out, "null");
    } else if (token.type == '#') {
        put(out, *text.bytes == 't' ? "true" : "false");
    } else if (is_number) {
        buffer_append(out, text.bytes, text.size);
    } else if (token.type == '-') {
        put(out, "{\"error\":");
        put_json_string(out, text, false);
        put(out, "}");
    } else {
        put_json_string(out, text, false);
    }
}

static void put_on_one_line(struct buffer *out, struct resp_string text, bool escapes_tabs)
{
    char *start = buffer_reserve(out, 2 * text.size), *at = start;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.bytes[i];
        if (byte == '\n' || byte == '\r' || (byte == '\t' && escapes_tabs)) {
            *at++ = '\\';
            byte = (char)(byte == '\n' ? 'n' : byte == '\r' ? 'r' : 't');
        }
        *at++ = byte;
    }
    buffer_commit(out, (size_t)(at - start));
}

static void put_values(struct cursor *cursor, enum render_style style)
{
    bool is_list = false;
    for (size_t count = 0; cursor->at < cursor->end;) {
        struct resp_token token;
        resp_read_token(&cursor->at, cursor->end, &token);
        if (token.type == '*' || token.type == '%') {
            is_list = true;
            continue;
        }
        struct resp_string text = token.type == '_' ? (struct resp_string){"", 0} : token.text;
        if (style == RENDER_LINE) {
            buffer_append(cursor->out, "\t", count++ > 0);
            text.size -= !is_list && text.size && text.bytes[text.size - 1] == '\n';
            put_on_one_line(cursor->out, text, is_list);
            continue;
        }
        buffer_append(cursor->out, text.bytes, text.size);
        if (style == RENDER_PLAIN && (!text.size || text.bytes[text.size - 1] != '\n'))
            put(cursor->out, "\n");
    }
}

void render_reply(struct buffer *out, struct resp_string reply, enum render_style style)
{
    struct cursor cursor = {reply.bytes, reply.bytes + reply.size, out};
    if (style == RENDER_JSON)
        put_json(&cursor, 0);
    else
        put_values(&cursor, style);
    if (style == RENDER_JSON || style == RENDER_LINE)
        buffer_append(out, "\n", 1);
}

void render_error(struct buffer *out, const char *text)
{
    put(out, "{\"error\":");
    put_json_string(out, (struct resp_string){text, strlen(text)}, false);
    put(out, "}\n");
}
