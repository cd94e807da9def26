/* A table's columns, found by name in any letter case. All zeros is an empty list.
 *
 * Names that differ only in letter case or outer spaces are spellings of each other. Each spelling
 * has a column of its own, so that a row comes back as the file has it. A JSON row that lacks one
 * answers with another, unless some row has shown that they mean different things. */
#pragma once

#include "daemon/runtimes/table/row.h"
#include "daemon/runtimes/table/text.h"

enum { COLUMNS_MAX = 16384 };

struct column {
    struct resp_string name, folded;
    struct resp_string label; /* the name as it begins a member of a JSON object */
    size_t position;          /* for row_field */
    int next_spelling;        /* how far off it lies in the list; spellings form a ring */
    bool is_distinct;         /* from its other spellings */
};

struct columns {
    struct column *list;
    size_t count;
    uint16_t *slots; /* a hash table of first spellings' indexes plus one, at most half full */
    size_t slot_count;
};

/* The spelling must be new, and the count below COLUMNS_MAX. */
void columns_add(struct columns *columns, struct resp_string name, size_t position);

/* Finds the column that is spelled exactly so, or else the name's first spelling. */
bool columns_find(const struct columns *columns, struct resp_string name, size_t *index);
bool columns_find_exactly(const struct columns *columns, struct resp_string name, size_t *index);

/* Notes that a row has two of this column's spellings. */
void columns_distinguish(struct columns *columns, size_t index);

static inline const struct column *columns_next_spelling(const struct column *column)
{
    return column + column->next_spelling;
}

/* As row_field, but under any spelling that means the same. */
static inline struct resp_string columns_cell(const struct column *column,
                                              const struct table_row *row)
{
    for (const struct column *spelling = column;;) {
        struct resp_string cell = row_field(row, spelling->position);
        if (cell.bytes || column->is_distinct ||
            (spelling = columns_next_spelling(spelling)) == column)
            return cell;
    }
}

/* Whether two names are the same column. */
bool columns_same_name(struct resp_string a, struct resp_string b);

/* Appends `"a", "b"` and a NUL, for a message. */
void columns_describe(const struct columns *columns, struct buffer *out);
void columns_free(struct columns *columns);
