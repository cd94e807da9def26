/* The list of tables, and reading from one. */
#include "daemon/runtimes/table/load.h"
#include "daemon/runtimes/table/lookup.h"
#include "ipc/array.h"

#include <stdlib.h>

static const struct table **tables;
static size_t built, room;

void table_add(const struct table *table)
{
    tables = buffer_must(array_make_room(tables, &room, built, sizeof(void *)));
    tables[built++] = table;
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

/* Returns the first row with this key; or, if `all` is given, appends every such row to it. */
static inline const struct table_row *find(const struct table *table, struct resp_string key,
                                           struct buffer *all, const char **error)
{
    TEXT_SCRATCH(scratch);
    struct point point = {0};
    if ((*error = read_key(table, &key, &point, &scratch)))
        return NULL;
    if (!all)
        return table->conf->range ? ranges_find(&table->ranges, point)
                                  : keys_find(&table->keys, key);
    if (table->conf->range)
        ranges_find_all(&table->ranges, point, all);
    else
        keys_find_all(&table->keys, key, all);
    return NULL;
}

const struct table_row *table_lookup(const struct table *table, struct resp_string key,
                                     const char **error)
{
    return find(table, key, NULL, error);
}

void table_lookup_all(const struct table *table, struct resp_string key, struct buffer *rows,
                      const char **error)
{
    find(table, key, rows, error);
}

size_t table_lookup_rows(const struct table *table, struct resp_string key,
                         const struct table_row **rows, size_t capacity, const char **error)
{
    struct buffer found = {0};
    table_lookup_all(table, key, &found, error);
    size_t count = buffer_size(&found) / sizeof(void *);
    if (count && capacity)
        memcpy(rows, found.data, (count < capacity ? count : capacity) * sizeof(void *));
    buffer_free(&found);
    return count;
}

const struct table_row *table_next_row(const struct table *table, const struct table_row *row)
{
    return row_next(&table->rows, row);
}

struct resp_string table_cell(const struct table *table, const struct table_row *row, size_t column)
{
    return columns_cell(&table->columns.list[column], row);
}
