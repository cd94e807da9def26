#pragma once

#include "tests/table_loader.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static inline const struct table *load(const char *settings, const char *file)
{
    if (!fixture_load(settings, text_of(file)))
        fail_msg("%s", fixture.fault);
    return fixture.table;
}

/* Every row as JSON, or the fault from its first colon on. */
static inline const char *rows_of(const char *settings, const char *file)
{
    static struct buffer json;
    const struct table *table = fixture_load(settings, text_of(file));
    if (!table)
        return strchr(fixture.fault, ':');
    buffer_truncate(&json, 0);
    for (const struct table_row *row = NULL; (row = table_next_row(table, row));)
        render_row(&json, &table->columns, row);
    buffer_append(&json, "", 1);
    return json.data;
}

/* The first cell of the key's row, "none", or what is wrong with the key. */
static inline const char *lookup(const struct table *table, const char *key)
{
    const char *error;
    const struct table_row *row = table_lookup(table, text_of(key), &error);
    return row ? table_cell(table, row, 0).bytes : error ? error : "none";
}
