/* Reads the rows of CSV, TSV and their kin. */
#include "daemon/runtimes/table/header.h"

#include <stdlib.h>

struct reader {
    struct load *load;
    struct cells cells;
    struct columns named;
    size_t width; /* up to the last named column */
    bool *used;   /* for each position, whether any row has text there */
};

/* Joined exports and paged reports have their header more than once. In a single column, the same
 * word is more likely a key. */
static bool repeats_header(const struct reader *reader)
{
    const struct columns *named = &reader->named;
    if (named->count < 2 || reader->cells.filled != reader->width)
        return false;
    for (size_t i = 0; i < named->count; i++) {
        struct resp_string name = named->list[i].name;
        struct resp_string cell = text_trim(reader->cells.list[named->list[i].position]);
        if (cell.size != name.size || strncasecmp(cell.bytes, name.bytes, name.size) != 0)
            return false;
    }
    return true;
}

static bool take_row(struct reader *reader)
{
    struct table *table = reader->load->table;
    struct input *input = &reader->load->input;
    const struct cells *cells = &reader->cells;
    if (cells->filled > reader->width)
        return input_fail(input, input->line,
                          "the row has %zu cells, but there %s only %zu column%s; a cell that "
                          "holds the separator needs quotes",
                          cells->filled, reader->width == 1 ? "is" : "are", reader->width,
                          reader->width == 1 ? "" : "s");
    if (cells->count < reader->width && cells->quoted_tab)
        return input_fail(input, input->line, "%s", CELLS_AMBIGUOUS_QUOTES);
    if (repeats_header(reader)) {
        tally_add(&table->repeated_headers, input->line);
        return true;
    }
    if (cells->count < reader->width)
        tally_add(&table->short_rows, input->line);
    for (size_t i = 0; reader->named.count < reader->width && i < cells->filled; i++)
        reader->used[i] = reader->used[i] || text_trim(cells->list[i]).size;
    return load_row(reader->load, cells->list, NULL,
                    cells->count < reader->width ? cells->count : reader->width);
}

static bool read_rows(struct reader *reader)
{
    struct input *input = &reader->load->input;
    struct cells *cells = &reader->cells;
    input->tabs_separate = cells->separator == '\t';
    while (input_find_line(input)) {
        if (!cells_split(cells, input))
            return input_fail(input, input->line + cells->extra_lines, "%s", cells->fault);
        if (cells->filled && !take_row(reader))
            return false;
        input_advance(input, cells->ending, cells->extra_lines);
    }
    return true;
}

/* A column without a name is left out if it is empty, and named for its place if it is not. */
static void settle_columns(struct reader *reader)
{
    struct columns *columns = &reader->load->table->columns;
    const struct column *named = reader->named.list;
    for (size_t position = 0, index; position < reader->width; position++)
        if (named->position == position) {
            columns_add(columns, named++->name, position);
        } else if (reader->used[position]) {
            struct buffer name = {0};
            buffer_printf(&name, "column%zu", position + 1);
            while (columns_find(&reader->named, text_of(name.data), &index))
                buffer_printf(&name, "_");
            columns_add(columns, text_of(name.data), position);
            buffer_free(&name);
        }
}

bool delimited_read(struct load *load)
{
    struct reader reader = {.load = load};
    cells_init(&reader.cells, load->table->conf);
    bool good = header_read(load, &reader.cells, &reader.named);
    if (good) {
        reader.width = reader.named.list[reader.named.count - 1].position + 1;
        reader.used = buffer_must(calloc(reader.width, sizeof *reader.used));
        good = read_rows(&reader);
        settle_columns(&reader);
    }
    free(reader.used);
    columns_free(&reader.named);
    cells_free(&reader.cells);
    return good;
}
