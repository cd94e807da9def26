/* Rows as they lie in memory: packed in file order, so that a short one takes one or two cache
 * lines.
 *
 *   head | count | end of each cell | tag of each cell, in a JSON row | each cell and a NUL
 *
 * The head is a byte. It says whether there are tags, and whether the numbers take 1, 2 or 4 bytes.
 */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

enum { ROW_MAX_SIZE = 128 << 20 };
enum { ROW_WIDTH_SHIFT = 3, ROW_TAGGED = 4 };

/* A tag is column * ROW_KINDS + kind. */
enum row_kind { ROW_STRING, ROW_LITERAL, ROW_NULL, ROW_KINDS };

struct table_row {
    unsigned char head;
    unsigned char numbers[];
};

/* All zeros is empty. Rows never move. */
struct row_store {
    struct buffer blocks; /* of pointers */
    char *next;
    size_t room, block_size;
    size_t count;
};

/* `tags` may be NULL. */
const struct table_row *row_add(struct row_store *store, const struct resp_string *cells,
                                const uint32_t *tags, size_t count);

/* The first row after NULL, and NULL after the last. */
const struct table_row *row_next(const struct row_store *store, const struct table_row *row);
void row_store_free(struct row_store *store);

static inline size_t row_number(const struct table_row *row, size_t index)
{
    unsigned shift = row->head & ROW_WIDTH_SHIFT;
    if (shift == 0)
        return row->numbers[index];
    uint16_t narrow;
    uint32_t wide;
    if (shift == 1)
        return *(uint16_t *)memcpy(&narrow, row->numbers + 2 * index, sizeof narrow);
    return *(uint32_t *)memcpy(&wide, row->numbers + 4 * index, sizeof wide);
}

static inline size_t row_count(const struct table_row *row)
{
    return row_number(row, 0);
}

/* index < row_count(row), here and in row_cell. */
static inline size_t row_tag(const struct table_row *row, size_t index)
{
    return row_number(row, 1 + row_count(row) + index);
}

static inline struct resp_string row_cell(const struct table_row *row, size_t index)
{
    size_t numbers = 1 + (row_count(row) << (row->head & ROW_TAGGED ? 1 : 0));
    const char *text = (const char *)row->numbers + (numbers << (row->head & ROW_WIDTH_SHIFT));
    size_t start = index ? row_number(row, index) + 1 : 0;
    return (struct resp_string){text + start, row_number(row, index + 1) - start};
}

/* The cell at a position of the header, or the field of that number in a JSON row. One past the end
 * of a short row is empty; `bytes` is NULL for a field that is absent or null. */
struct resp_string row_field(const struct table_row *row, size_t position);
