#include "daemon/runtimes/table/intake.h"

#include "conf/suggest.h"

bool intake_learn_cases(struct load *load, struct resp_string text)
{
    return text_learn_cases(text) ||
           input_fail(&load->input, load->input.line,
                      "cannot compare letter case without the locale C.UTF-8");
}

static bool fail_missing(struct load *load, const struct columns *columns, const char *name,
                         size_t line)
{
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < columns->count; i++)
        suggest_offer(&suggestion, columns->list[i].name.bytes);
    struct buffer found = {0};
    if (suggestion.best)
        buffer_printf(&found, " (did you mean \"%s\"?)", suggestion.best);
    buffer_printf(&found, "; found %s", columns->count ? "" : "none");
    columns_describe(columns, &found);
    input_fail(&load->input, line, "no column \"%s\"%s", name, found.data);
    buffer_free(&found);
    return false;
}

bool intake_find_keys(struct load *load, const struct columns *columns, size_t line)
{
    const char *whole = load->table->conf->key;
    size_t index;
    if (whole && columns_find(columns, text_of(whole), &index)) {
        load->key_names[0] = whole;
        load->key_count = 1;
    }
    for (size_t i = 0; i < load->key_count; i++) {
        if (!columns_find(columns, text_of(load->key_names[i]), &index))
            return fail_missing(load, columns, load->key_names[i], line);
        load->key_positions[i] = columns->list[index].position;
    }
    return true;
}

static bool check_key(struct load *load, struct resp_string key, bool *is_empty)
{
    struct table *table = load->table;
    if (table->keys.format == CONF_KEY_NOCASE && !intake_learn_cases(load, key))
        return false;
    TEXT_SCRATCH(scratch);
    struct resp_string normal = keys_normalize(table->keys.format, key, &scratch);
    if (!normal.bytes)
        return input_fail(&load->input, load->input.line, "the key \"%.*s\" is not hexadecimal",
                          TEXT_SHOWN(key));
    *is_empty &= !normal.size;
    return true;
}

static bool check_keys(struct load *load, const struct resp_string *keys, size_t count)
{
    bool is_empty = true;
    for (size_t i = 0; i < count; i++)
        if (!check_key(load, keys[i], &is_empty))
            return false;
    if (is_empty)
        tally_add(&load->table->empty_keys, load->input.line);
    return true;
}

static bool add_range(struct load *load, const struct resp_string *ends,
                      const struct table_row *row)
{
    struct input *input = &load->input;
    bool hex = load->table->keys.format == CONF_KEY_HEX, two = load->key_count == 2;
    struct point points[2];
    for (size_t i = 0; i < 2 && two; i++)
        if (!point_parse(ends[i], hex, &points[i]))
            return input_fail(input, input->line, "\"%.*s\" in column \"%s\" is not %s",
                              TEXT_SHOWN(ends[i]), load->key_names[i],
                              hex ? "hexadecimal"
                                  : "an integer or an IP address; write an integer with all of its "
                                    "digits and no separators");
    if (!two && !point_parse_span(ends[0], hex, &points[0], &points[1]))
        return input_fail(input, input->line, "\"%.*s\" in column \"%s\" is not a range such as %s",
                          TEXT_SHOWN(ends[0]), load->key_names[0],
                          hex ? "00A0..00FF" : "10..19 or 10.0.0.0/8 (with no host bits set)");
    const char *fault = ranges_add(&load->table->ranges, points[0], points[1], row);
    return !fault || input_fail(input, input->line, "the range %.*s%s%.*s %s", TEXT_SHOWN(ends[0]),
                                two ? " to " : "", TEXT_SHOWN(ends[1]), fault);
}

bool intake_row(struct load *load, const struct resp_string *cells, const uint32_t *tags,
                size_t count)
{
    struct table *table = load->table;
    if (table->rows.count == UINT32_MAX)
        return input_fail(&load->input, load->input.line, "more than %u rows", UINT32_MAX);
    const struct table_row *row = row_add(&table->rows, cells, tags, count);
    struct resp_string keys[KEYS_MAX_COLUMNS];
    size_t key_count = load->key_count;
    keys[0] = keys[1] = text_of("");
    for (size_t i = 0; i < key_count; i++) {
        size_t position = load->key_positions[i];
        keys[i] =
            tags ? columns_cell(&table->columns.list[position], row) : row_field(row, position);
        if (!keys[i].bytes)
            return input_fail(&load->input, load->input.line, "the row's \"%s\" is missing or null",
                              load->key_names[i]);
    }
    return table->conf->range ? add_range(load, keys, row) : check_keys(load, keys, key_count);
}
