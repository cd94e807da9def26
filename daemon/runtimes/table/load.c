#include "daemon/runtimes/table/load.h"

#include "conf/suggest.h"

#include <inttypes.h>
#include <stdlib.h>

bool load_learn_cases(struct load *load, struct resp_string text)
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

bool load_find_keys(struct load *load, const struct columns *columns, size_t line)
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
    if (table->keys.format == CONF_KEY_NOCASE && !load_learn_cases(load, key))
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

bool load_row(struct load *load, const struct resp_string *cells, const uint32_t *tags,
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

/* A row may have been keyed by another spelling before a later row had both. */
static bool check_key_spelling(struct load *load, const char *name)
{
    const struct table *table = load->table;
    size_t index, number = 1;
    if (!columns_find(&table->columns, text_of(name), &index) ||
        !table->columns.list[index].is_distinct)
        return true;
    for (const struct table_row *row = NULL; (row = row_next(&table->rows, row)); number++)
        if (!columns_cell(&table->columns.list[index], row).bytes)
            return input_fail(&load->input, 0,
                              "row %zu spells \"%s\" another way, but a later row has two such "
                              "spellings as different fields",
                              number, name);
    return true;
}

static bool read_rows(struct load *load)
{
    const struct conf_table *conf = load->table->conf;
    struct input *input = &load->input;
    if (!input_open(input, conf))
        return false;
    for (size_t i = 0; i < load->key_count; i++)
        if (!load_learn_cases(load, text_of(load->key_names[i])))
            return false;
    bool any = input_find_line(input);
    if (!any && !conf->columns)
        return input_fail(input, 1, "the file is empty");
    if (!(any && jsonl_recognize(load) ? jsonl_read(load) : delimited_read(load)) ||
        input->fault[0])
        return false;
    for (size_t i = 0; i < load->key_count; i++)
        if (!check_key_spelling(load, load->key_names[i]))
            return false;
    size_t count = load->table->rows.count;
    return count >= conf->min_rows ||
           input_fail(input, 0, "only %zu row%s, and \"min_rows\" asks for %" PRIu64, count,
                      count == 1 ? "" : "s", conf->min_rows);
}

struct table *load_table(const struct conf_table *conf, char fault[LOG_LINE_MAX])
{
    text_seed_hash();
    struct table *table = buffer_must(calloc(1, sizeof *table));
    table->conf = conf;
    table->name = text_of(conf->name);
    table->keys.format = conf->key_format;
    struct load load = {.table = table};
    for (char **name = conf->range ?: conf->key_columns; *name; name++)
        load.key_names[load.key_count++] = *name;

    bool good = read_rows(&load);
    good = input_check_unchanged(&load.input) && good;
    input_close(&load.input);
    if (!good) {
        memcpy(fault, load.input.fault, LOG_LINE_MAX);
        load_free(table);
        return NULL;
    }
    table->file_time = load.input.origin.status.st_mtime;
    table->keys.column_count = load.key_count;
    for (size_t key = 0; key < load.key_count; key++)
        for (size_t i = 0; i < table->columns.count; i++)
            if (table->columns.list[i].position == load.key_positions[key])
                table->keys.columns[key] = &table->columns.list[i];
    if (conf->range)
        ranges_build(&table->ranges);
    else
        keys_build(&table->keys, &table->rows);
    return table;
}

void load_free(struct table *table)
{
    keys_free(&table->keys);
    ranges_free(&table->ranges);
    columns_free(&table->columns);
    row_store_free(&table->rows);
    free(table);
}
