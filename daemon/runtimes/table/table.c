/* The list of tables, and reading from one. */
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/runtimes/table/load.h"
#include "daemon/runtimes/table/lookup.h"

#include <stdlib.h>

static const struct table **tables;
static size_t built;

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void log_tally(const struct table *table, int priority, struct tally tally, const char *what)
{
    if (tally.count)
        log_print(priority, "[table:%s] %s: %zu, the first at %s:%zu", table->conf->name, what,
                  tally.count, table->conf->file, tally.first_line);
}

static void log_table(const struct table *table)
{
    const char *name = table->conf->name;
    size_t rows = table->rows.count, repeats = table->keys.repeat_count;
    log_print(LOG_INFO, "[table:%s] %zu row%s from %s", name, rows, plural(rows),
              table->conf->file);
    if (repeats)
        log_print(LOG_INFO, "[table:%s] %zu row%s with a repeated key; ROWS answers with all", name,
                  repeats, plural(repeats));
    if (table->ranges.overlap_count)
        log_print(LOG_INFO, "[table:%s] %zu ranges overlap; ROWS answers with all", name,
                  table->ranges.overlap_count);
    if (table->has_spaced_header)
        log_print(LOG_WARNING,
                  "[table:%s] the header has a space after each separator; cells keep such spaces "
                  "unless \"trim = yes\"",
                  name);
    log_tally(table, LOG_INFO, table->titles, "lines skipped above the header");
    log_tally(table, LOG_INFO, table->repeated_names,
              "repeated column names that end in their place, as in NAME_5");
    log_tally(table, LOG_INFO, table->repeated_headers, "copies of the header skipped");
    log_tally(table, LOG_WARNING, table->short_rows, "short rows filled with empty cells");
    log_tally(table, LOG_WARNING, table->empty_keys, "rows kept under an empty key");
}

bool table_build_all(const struct conf *conf)
{
    if (!conf->table_count)
        return true;
    tables = buffer_must(calloc(conf->table_count, sizeof(void *)));
    for (; built < conf->table_count; built++) {
        char fault[LOG_LINE_MAX];
        build_step("table", conf->tables[built].name);
        tables[built] = load_table(&conf->tables[built], fault);
        if (!tables[built])
            return build_fail("%s", fault);
        log_table(tables[built]);
    }
    return table_register_jobs();
}

size_t table_count(void)
{
    return built;
}

const struct table *table_at(size_t index)
{
    return tables[index];
}

const struct table *table_named(struct resp_string name)
{
    for (size_t i = 0; i < built; i++)
        if (tables[i]->name.size == name.size &&
            strncasecmp(tables[i]->name.bytes, name.bytes, name.size) == 0)
            return tables[i];
    return NULL;
}

struct table_summary table_summarize(const struct table *table)
{
    return (struct table_summary){table->conf->name, table->conf->file, table->rows.count,
                                  table->file_time};
}

size_t table_column_count(const struct table *table)
{
    return table->columns.count;
}

struct resp_string table_column_name(const struct table *table, size_t column)
{
    return table->columns.list[column].name;
}

bool table_find_column(const struct table *table, struct resp_string name, size_t *column)
{
    return columns_find(&table->columns, name, column);
}

/* Normalizes `key`, or in a table of ranges reads it into `point`. Returns NULL, or the fault. */
static const char *read_key(const struct table *table, struct resp_string *key, struct point *point,
                            struct text_scratch *scratch)
{
    bool hex = table->keys.format == CONF_KEY_HEX;
    if (!table->conf->range)
        return keys_read(&table->keys, key, scratch);
    if (point_parse(*key, hex, point))
        return NULL;
    return hex ? "not hexadecimal" : "not an integer or an IP address";
}

const struct table_row *table_lookup(const struct table *table, struct resp_string key,
                                     const char **error)
{
    TEXT_SCRATCH(scratch);
    struct point point = {0};
    if ((*error = read_key(table, &key, &point, &scratch)))
        return NULL;
    return table->conf->range ? ranges_find(&table->ranges, point) : keys_find(&table->keys, key);
}

void table_lookup_all(const struct table *table, struct resp_string key, struct buffer *rows,
                      const char **error)
{
    TEXT_SCRATCH(scratch);
    struct point point = {0};
    if ((*error = read_key(table, &key, &point, &scratch)))
        return;
    if (table->conf->range)
        ranges_find_all(&table->ranges, point, rows);
    else
        keys_find_all(&table->keys, key, rows);
}

const struct table_row *table_next_row(const struct table *table, const struct table_row *row)
{
    return row_next(&table->rows, row);
}

struct resp_string table_cell(const struct table *table, const struct table_row *row, size_t column)
{
    return columns_cell(&table->columns.list[column], row);
}
