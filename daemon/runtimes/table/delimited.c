/* Reads the rows of CSV, TSV and their kin. */
#include "daemon/runtimes/table/header.h"
#include "daemon/runtimes/table/intake.h"

#include <stdlib.h>

struct reader {
    struct load *load;
    struct cells cells;
    struct header header;
    size_t named_width; /* up to the last column that the header names */
    size_t width;       /* up to the last column that is kept so far */
    /* A column is kept if it has a name, is a key, or has text in some row. */
    bool *is_kept;
    size_t kept_count;
};

static void keep(struct reader *reader, size_t position)
{
    reader->kept_count += !reader->is_kept[position];
    reader->is_kept[position] = true;
    if (position >= reader->width)
        reader->width = position + 1;
}

/* Joined exports and paged reports have their header more than once. In a single column, the same
 * word is more likely a key. */
static bool repeats_header(const struct reader *reader)
{
    if (reader->cells.filled != reader->named_width)
        return false;
    size_t names = 0;
    for (size_t i = 0; i < reader->named_width; i++) {
        struct resp_string cell = text_trim(reader->cells.list[i]);
        if (cell.size != reader->header.given[i] ||
            strncasecmp(cell.bytes, reader->header.columns.list[i].name.bytes, cell.size) != 0)
            return false;
        names += cell.size > 0;
    }
    return names > 1;
}

static bool check_width(struct reader *reader)
{
    struct input *input = &reader->load->input;
    const struct cells *cells = &reader->cells;
    size_t width = reader->width;
    /* Where every line ends in a separator, a row that has been shifted is longer than the header.
     */
    if (cells->filled > width && cells->count > reader->header.columns.count)
        return input_fail(input, input->line,
                          "the row has %zu cells, but there %s only %zu column%s; a cell that "
                          "holds the separator needs quotes",
                          cells->filled, width == 1 ? "is" : "are", width, width == 1 ? "" : "s");
    if (cells->count >= width)
        return true;
    if (cells->quoted_tab)
        return input_fail(input, input->line, "%s", CELLS_AMBIGUOUS_QUOTES);
    if (input_is_unended(input, cells->ending))
        return input_fail(input, input->line,
                          "the file seems cut short: its last row has %zu of %zu cells and no "
                          "newline; if the row is whole, end it with one",
                          cells->count, width);
    return true;
}

static bool take_row(struct reader *reader)
{
    struct table *table = reader->load->table;
    size_t line = reader->load->input.line;
    const struct cells *cells = &reader->cells;
    if (!check_width(reader))
        return false;
    if (repeats_header(reader)) {
        tally_add(&table->repeated_headers, line);
        return true;
    }
    if (cells->count < reader->width)
        tally_add(&table->short_rows, line);
    for (size_t i = 0; reader->kept_count < reader->header.columns.count && i < cells->filled; i++)
        if (!reader->is_kept[i] && text_trim(cells->list[i]).size)
            keep(reader, i);
    return intake_row(reader->load, cells->list, NULL,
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

static void keep_names_and_keys(struct reader *reader)
{
    size_t count = reader->header.columns.count;
    reader->is_kept = buffer_must(calloc(count, sizeof *reader->is_kept));
    for (size_t i = 0; i < count; i++)
        if (reader->header.given[i])
            keep(reader, i);
    reader->named_width = reader->width;
    for (size_t i = 0; i < reader->load->key_count; i++)
        keep(reader, reader->load->key_positions[i]);
}

bool delimited_read(struct load *load)
{
    struct reader reader = {.load = load};
    cells_init(&reader.cells, load->table->conf);
    bool good = header_read(load, &reader.cells, &reader.header);
    if (good) {
        keep_names_and_keys(&reader);
        good = read_rows(&reader);
    }
    for (size_t i = 0; i < reader.width; i++)
        if (reader.is_kept[i])
            columns_add(&load->table->columns, reader.header.columns.list[i].name, i);
    free(reader.is_kept);
    header_free(&reader.header);
    cells_free(&reader.cells);
    return good;
}
