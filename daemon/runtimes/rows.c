#include "daemon/runtimes/rows.h"

#include "daemon/runtimes/table/lookup.h"

#include <stdio.h>
#include <sys/param.h>

const struct table *rows_table(struct resp_string name, struct rows_fault *fault)
{
    const struct table *table = table_named(name);
    fault->cause = table ? NULL : "unknown table";
    if (fault->cause)
        snprintf(fault->text, sizeof fault->text, "%s \"%.*s\"", fault->cause,
                 (int)MIN(name.size, sizeof fault->text / 2), name.bytes);
    return table;
}

static void describe_bad_key(const struct table *table, struct rows_fault *fault)
{
    if (fault->cause)
        snprintf(fault->text, sizeof fault->text, "bad key for the table \"%s\": %s",
                 table_summarize(table).name, fault->cause);
}

const struct table_row *rows_first(const struct table *table, struct resp_string key,
                                   struct rows_fault *fault)
{
    const struct table_row *row = table_lookup(table, key, &fault->cause);
    describe_bad_key(table, fault);
    return row;
}

size_t rows_of_key(const struct table *table, struct resp_string key, const struct table_row **rows,
                   size_t capacity, struct rows_fault *fault)
{
    struct buffer found = {0};
    table_lookup_all(table, key, &found, &fault->cause);
    describe_bad_key(table, fault);
    size_t count = buffer_size(&found) / sizeof(void *);
    if (count && capacity)
        memcpy(rows, found.data, MIN(count, capacity) * sizeof(void *));
    buffer_free(&found);
    return count;
}
