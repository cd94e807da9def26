/* `row` and `rows`, as every language offers them, with the words for what a caller got wrong.
 * table.h has the rest: all rows in file order, the columns and the cells. */
#pragma once

#include "daemon/runtimes/table/table.h"

/* Every call sets `cause`, and sets `text` when there is one. */
struct rows_fault {
    const char *cause; /* a short constant, or NULL */
    char text[256];    /* a message that also names the table */
};

/* NULL, and a fault, for an unknown name. */
const struct table *rows_table(struct resp_string name, struct rows_fault *fault);

/* The first row with this key, or NULL. A malformed key is a fault, and a missing one is not. */
const struct table_row *rows_first(const struct table *table, struct resp_string key,
                                   struct rows_fault *fault);

/* Returns how many rows have this key, and stores the first `capacity` of them, in the order in
 * which the job ROWS gives them. */
size_t rows_of_key(const struct table *table, struct resp_string key, const struct table_row **rows,
                   size_t capacity, struct rows_fault *fault);
