/* Reads JSON Lines. */
#include "daemon/runtimes/table/intake.h"
#include "daemon/runtimes/table/load.h"

#include "daemon/util/json_text.h"

#include <stdlib.h>

struct reader {
    struct load *load;
    struct json_text_reader json; /* of the rest of the line */
    struct buffer decoded;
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
    if (reader->json.at == reader->json.end)
        return input_fail(input, input->line,
                          "the line ends within a JSON object; each must be whole on one line");
    return input_fail(input, input->line, "bad JSON at byte %td of the line: %s, at: %.*s",
                      reader->json.at - input->at + 1, cause,
                      TEXT_SHOWN(text_between(reader->json.at, reader->json.end)));
}

static bool take(struct reader *reader, char wanted)
{
    return json_text_take(&reader->json, wanted);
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
    struct json_text_reader *json = &reader->json;
    struct resp_string name;
    size_t column;
    if (!json_text_read_name(json, &name))
        return fail(reader, json->fault);
    if (!find_column(reader, name, &column))
        return false;
    enum row_kind kind = *json->at == '"' ? ROW_STRING : *json->at == 'n' ? ROW_NULL : ROW_LITERAL;
    if (!json_text_read(json, &reader->cells[reader->count]))
        return fail(reader, json->fault);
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
    return reader->json.at == reader->json.end || fail(reader, "text follows the object");
}

static bool read_line(struct reader *reader)
{
    struct load *load = reader->load;
    struct resp_string line = input_line(&load->input);
    reader->count = 0;
    reader->json = (struct json_text_reader){.at = line.bytes,
                                             .end = line.bytes + line.size,
                                             .room = buffer_reserve(&reader->decoded, line.size),
                                             .is_lenient = true};
    if (!read_object(reader))
        return false;
    if (reader->count && load->table->rows.count == 0 &&
        !intake_find_keys(load, &load->table->columns, load->input.line))
        return false;
    if (reader->count && !intake_row(load, reader->cells, reader->tags, reader->count))
        return false;
    input_advance(&load->input, reader->json.end, 0);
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
