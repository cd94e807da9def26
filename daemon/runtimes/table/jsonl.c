/* Reads JSON Lines. Jansson neither keeps a number's text nor takes the NaN and Infinity that
 * Python writes, so this walks each line itself, and has Jansson decode the strings with escapes.
 */
#include "daemon/runtimes/table/intake.h"
#include "daemon/runtimes/table/load.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>

enum { MAX_DEPTH = 2048 };

struct reader {
    struct load *load;
    const char *at, *end; /* the rest of the line; a line ending follows it */
    struct buffer decoded;
    size_t depth; /* within a field's value */
    size_t count;
    struct resp_string cells[COLUMNS_MAX];
    uint32_t tags[COLUMNS_MAX];
    size_t seen_on[COLUMNS_MAX]; /* for each column, the last line that had it */
};

static const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

bool jsonl_recognize(const struct load *load)
{
    const struct conf_table *conf = load->table->conf;
    if (conf->columns || conf->separator)
        return false;
    const char *first = skip_blanks(load->input.at);
    return origin_has_extension(conf, ".jsonl") || origin_has_extension(conf, ".ndjson") ||
           (*first == '{' && strchr("\"\r\n", *skip_blanks(first + 1))) ||
           (*first == '[' && strchr("{\r\n", *skip_blanks(first + 1)));
}

static bool fail(struct reader *reader, const char *cause)
{
    struct input *input = &reader->load->input;
    if (reader->at == reader->end)
        return input_fail(input, input->line,
                          "the line ends within a JSON object; each must be whole on one line");
    return input_fail(input, input->line, "bad JSON at byte %td of the line: %s, at: %.*s",
                      reader->at - input->at + 1, cause,
                      TEXT_SHOWN(text_between(reader->at, reader->end)));
}

static bool take(struct reader *reader, char wanted)
{
    reader->at = skip_blanks(reader->at);
    if (*reader->at != wanted)
        return false;
    reader->at = skip_blanks(reader->at + 1);
    return true;
}

enum half { HALF_NONE, HALF_HIGH, HALF_LOW };

/* Which half of a surrogate pair is escaped at `at`. */
static enum half surrogate_at(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u' || (at[2] | 0x20) != 'd' || !isxdigit((unsigned char)at[3]) ||
        !isxdigit((unsigned char)at[4]) || !isxdigit((unsigned char)at[5]))
        return HALF_NONE;
    return at[3] < '8' ? HALF_NONE : (at[3] | 0x20) < 'c' ? HALF_HIGH : HALF_LOW;
}

/* UTF-8 has no form for half of a surrogate pair, which is left where a program cuts a string.
 * Copies the string at the reader's place to `copy`, with the escape of U+FFFD for each. */
static struct resp_string replace_lone_surrogates(const struct reader *reader, char *copy)
{
    char *to = copy;
    for (const char *at = reader->at; at < reader->end;) {
        enum half half = surrogate_at(at);
        bool is_lone = half && !(half == HALF_HIGH && surrogate_at(at + 6) == HALF_LOW);
        size_t size = half ? (is_lone ? 6 : 12) : *at == '\\' && at + 1 < reader->end ? 2 : 1;
        to = mempcpy(to, is_lone ? "\\ufffd" : at, size);
        if (*at == '"' && at > reader->at)
            break;
        at += size;
    }
    return text_between(copy, to);
}

static json_t *decode_string(struct resp_string text, json_error_t *error)
{
    return json_loadb(text.bytes, text.size,
                      JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, error);
}

static bool read_escaped_string(struct reader *reader, struct resp_string *value)
{
    char *room = reader->decoded.data + reader->decoded.end;
    json_error_t error;
    json_t *json = decode_string(text_between(reader->at, reader->end), &error)
                       ?: decode_string(replace_lone_surrogates(reader, room), &error);
    if (!json)
        return fail(reader, error.text);
    *value = (struct resp_string){room, json_string_length(json)};
    buffer_append(&reader->decoded, json_string_value(json), value->size);
    json_decref(json);
    reader->at += error.position;
    return true;
}

static bool read_string(struct reader *reader, struct resp_string *value)
{
    const char *end = reader->at + 1;
    while (*end != '"' && *end != '\\' && (unsigned char)*end >= ' ')
        end++;
    if (*end != '"')
        return read_escaped_string(reader, value);
    *value = text_between(reader->at + 1, end);
    reader->at = end + 1;
    return true;
}

/* The end of one or more digits, or NULL. */
static const char *skip_digits(const char *at)
{
    const char *start = at;
    while (isdigit((unsigned char)*at))
        at++;
    return at > start ? at : NULL;
}

static const char *number_end(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at && !isdigit((unsigned char)*at) ? at : NULL;
}

static bool read_value(struct reader *reader, struct resp_string *value, enum row_kind *kind);

static bool read_name(struct reader *reader, struct resp_string *name)
{
    if (*reader->at != '"')
        return fail(reader, "expected a name in double quotes");
    return read_string(reader, name) && (take(reader, ':') || fail(reader, "expected a colon"));
}

/* Checks an array or an object, and gives it as it is written. */
static bool read_nested(struct reader *reader, struct resp_string *value)
{
    const char *start = reader->at;
    char closing = *start == '{' ? '}' : ']';
    if (++reader->depth > MAX_DEPTH)
        return fail(reader, "nested more than 2048 deep");
    reader->at = skip_blanks(start + 1);
    for (bool has_more = *reader->at != closing; has_more; has_more = take(reader, ',')) {
        enum row_kind kind;
        if ((closing == '}' && !read_name(reader, value)) || !read_value(reader, value, &kind))
            return false;
    }
    if (*reader->at != closing)
        return fail(reader, "expected a comma or a closing bracket");
    reader->depth--;
    *value = text_between(start, ++reader->at);
    return true;
}

static bool read_value(struct reader *reader, struct resp_string *value, enum row_kind *kind)
{
    static const char *const WORDS[] = {"true", "false", "null", "NaN", "Infinity", "-Infinity"};
    const char *start = reader->at;
    *kind = *start == '"' ? ROW_STRING : *start == 'n' ? ROW_NULL : ROW_LITERAL;
    if (*kind == ROW_STRING)
        return read_string(reader, value);
    if (*start == '{' || *start == '[')
        return read_nested(reader, value);
    const char *end = number_end(start);
    for (size_t i = 0; !end && i < sizeof WORDS / sizeof *WORDS; i++)
        if (strlen(WORDS[i]) <= (size_t)(reader->end - start) &&
            memcmp(start, WORDS[i], strlen(WORDS[i])) == 0)
            end = start + strlen(WORDS[i]);
    if (!end)
        return fail(reader, "expected a string, number, true, false, null, array or object");
    *value = text_between(start, end);
    reader->at = end;
    return true;
}

static bool find_column(struct reader *reader, struct resp_string name, size_t *column)
{
    struct load *load = reader->load;
    struct columns *columns = &load->table->columns;
    size_t line = load->input.line;
    /* Most likely it is what the row before had in this place. */
    *column = reader->count < COLUMNS_MAX ? reader->tags[reader->count] / ROW_KINDS : 0;
    if (*column >= columns->count || !text_equal(columns->list[*column].name, name)) {
        if (!intake_learn_cases(load, name))
            return false;
        if (!columns_find_exactly(columns, name, column)) {
            if (columns->count == COLUMNS_MAX)
                return input_fail(&load->input, line, "more than %d field names", COLUMNS_MAX);
            columns_add(columns, name, *column = columns->count);
        }
    }
    if (reader->seen_on[*column] == line)
        return input_fail(&load->input, line, "two fields are both named \"%.*s\"",
                          TEXT_SHOWN(name));
    reader->seen_on[*column] = line;
    const struct column *own = &columns->list[*column];
    for (const struct column *other = own;
         !own->is_distinct && (other = columns_next_spelling(other)) != own;)
        if (reader->seen_on[other->position] == line)
            columns_distinguish(columns, *column);
    return true;
}

static bool read_member(struct reader *reader)
{
    struct resp_string name = {"", 0};
    size_t column;
    enum row_kind kind;
    if (!read_name(reader, &name) || !find_column(reader, name, &column) ||
        !read_value(reader, &reader->cells[reader->count], &kind))
        return false;
    reader->tags[reader->count++] = (uint32_t)(column * ROW_KINDS + kind);
    return true;
}

static bool read_object(struct reader *reader)
{
    struct input *input = &reader->load->input;
    if (take(reader, '['))
        return input_fail(input, input->line,
                          "a JSON array, where each line must hold one object; `jq -c '.[]'` "
                          "converts an array of objects");
    if (!take(reader, '{'))
        return fail(reader, "expected an object");
    if (!take(reader, '}')) {
        do {
            if (!read_member(reader))
                return false;
        } while (take(reader, ','));
        if (!take(reader, '}'))
            return fail(reader, "expected a comma or the end of the object");
    }
    return reader->at == reader->end || fail(reader, "text follows the object");
}

static bool read_line(struct reader *reader)
{
    struct load *load = reader->load;
    struct resp_string line = input_line(&load->input);
    reader->at = line.bytes;
    reader->end = line.bytes + line.size;
    reader->count = 0;
    /* Decoding never lengthens text, so what is decoded from this line will not move. */
    buffer_truncate(&reader->decoded, 0);
    buffer_reserve(&reader->decoded, line.size);
    if (!read_object(reader))
        return false;
    if (reader->count && load->table->rows.count == 0 &&
        !intake_find_keys(load, &load->table->columns, load->input.line))
        return false;
    if (reader->count && !intake_row(load, reader->cells, reader->tags, reader->count))
        return false;
    input_advance(&load->input, reader->end, 0);
    return true;
}

bool jsonl_read(struct load *load)
{
    struct reader *reader = buffer_must(calloc(1, sizeof *reader));
    reader->load = load;
    bool good = true;
    while (good && input_find_line(&load->input))
        good = read_line(reader);
    buffer_free(&reader->decoded);
    free(reader);
    return good;
}
