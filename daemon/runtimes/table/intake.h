/* Takes the rows that the reader of a format has found into the table, and checks their keys. On a
 * fault, these functions record it in the input and return false. */
#pragma once

#include "daemon/runtimes/table/load.h"

/* Makes letter case known for a name or key that is about to be compared. */
bool intake_learn_cases(struct load *load, struct resp_string text);

/* Fills key_positions from the columns that are known so far. */
bool intake_find_keys(struct load *load, const struct columns *columns, size_t line);

/* Adds the row that begins on the input's current line. `tags` are as in row.h. */
bool intake_row(struct load *load, const struct resp_string *cells, const uint32_t *tags,
                size_t count);
