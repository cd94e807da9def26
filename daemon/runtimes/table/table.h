/* Read access to the tables, for modules, scripts and the status. A table never changes once it is
 * built, and what these calls return lasts as long as the process. */
#pragma once

#include "ipc/resp_request.h"

#include <time.h>

struct table;
struct table_row;

struct table_summary {
    const char *name, *file;
    size_t rows;
    time_t file_time;
};

size_t table_count(void);
const struct table *table_at(size_t index);
const struct table *table_named(struct resp_string name); /* or NULL */
struct table_summary table_summarize(const struct table *table);

size_t table_column_count(const struct table *table);
struct resp_string table_column_name(const struct table *table, size_t column);
bool table_find_column(const struct table *table, struct resp_string name, size_t *column);

/* The first row with this key, or NULL. When the key is malformed for the table, `*error` is set to
 * the cause, and otherwise to NULL. */
const struct table_row *table_lookup(const struct table *table, struct resp_string key,
                                     const char **error);

/* Returns how many rows have this key, and stores the first `capacity` of them, in the order in
 * which the job ROWS gives them. `error` is as above. */
size_t table_lookup_rows(const struct table *table, struct resp_string key,
                         const struct table_row **rows, size_t capacity, const char **error);

/* The row after `row` in file order, the first after NULL, and NULL after the last. */
const struct table_row *table_next_row(const struct table *table, const struct table_row *row);

/* A cell's text, followed by a NUL. `bytes` is NULL for a field that a JSON row lacks. */
struct resp_string table_cell(const struct table *table, const struct table_row *row,
                              size_t column);
