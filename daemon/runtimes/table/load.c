#include "daemon/runtimes/table/load.h"

#include "daemon/runtimes/table/intake.h"

#include <inttypes.h>
#include <stdlib.h>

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
        if (!intake_learn_cases(load, text_of(load->key_names[i])))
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
