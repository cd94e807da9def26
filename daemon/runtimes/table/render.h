/* Appends JSON to a buffer. Jansson would allocate for every cell, and reprint numbers. */
#pragma once

#include "daemon/runtimes/table/columns.h"
#include "daemon/runtimes/table/row.h"

void render_row(struct buffer *out, const struct columns *columns, const struct table_row *row);

/* One member of a row: those of a JSON row in its own order, or else one for each column. */
struct member {
    const struct column *column;
    struct resp_string value;
    enum row_kind kind;
};

static inline size_t render_member_count(const struct columns *columns, const struct table_row *row)
{
    return row->head & ROW_TAGGED ? row_count(row) : columns->count;
}

static inline struct member render_member(const struct columns *columns,
                                          const struct table_row *row, size_t index)
{
    if (!(row->head & ROW_TAGGED)) {
        const struct column *column = &columns->list[index];
        return (struct member){column, row_field(row, column->position), ROW_STRING};
    }
    size_t tag = row_tag(row, index);
    return (struct member){&columns->list[tag / ROW_KINDS], row_cell(row, index), tag % ROW_KINDS};
}
