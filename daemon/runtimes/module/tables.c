/* The tables, as the public header offers them. */
#include "daemon/runtimes/table/table.h"

#include <brood/module.h>
#include <string.h>

static const struct table *own_table(const brood_table *table)
{
    return (const struct table *)table;
}

static brood_str public_text(struct resp_string text)
{
    return (brood_str){text.bytes, text.size};
}

const brood_table *brood_table_named(const char *name)
{
    if (!name)
        return NULL;
    return (const brood_table *)table_named((struct resp_string){name, strlen(name)});
}

size_t brood_column_count(const brood_table *table)
{
    return table_column_count(own_table(table));
}

brood_str brood_column_name(const brood_table *table, size_t column)
{
    if (column >= brood_column_count(table))
        return (brood_str){NULL, 0};
    return public_text(table_column_name(own_table(table), column));
}

ptrdiff_t brood_column_named(const brood_table *table, const char *name)
{
    size_t column;
    if (!name ||
        !table_find_column(own_table(table), (struct resp_string){name, strlen(name)}, &column))
        return -1;
    return (ptrdiff_t)column;
}

const brood_row *brood_row_find(const brood_table *table, const char *key, size_t len,
                                const char **error)
{
    const char *ignored;
    return (const brood_row *)table_lookup(own_table(table), (struct resp_string){key, len},
                                           error ? error : &ignored);
}

size_t brood_rows_find(const brood_table *table, const char *key, size_t len,
                       const brood_row **rows, size_t capacity, const char **error)
{
    const char *ignored;
    return table_lookup_rows(own_table(table), (struct resp_string){key, len},
                             (const struct table_row **)rows, capacity, error ? error : &ignored);
}

const brood_row *brood_row_next(const brood_table *table, const brood_row *row)
{
    return (const brood_row *)table_next_row(own_table(table), (const struct table_row *)row);
}

brood_str brood_cell(const brood_table *table, const brood_row *row, size_t column)
{
    if (!row || column >= brood_column_count(table))
        return (brood_str){NULL, 0};
    return public_text(table_cell(own_table(table), (const struct table_row *)row, column));
}
