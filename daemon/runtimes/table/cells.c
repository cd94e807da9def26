/* No CSV library has all of this: an inch mark in an unquoted cell beside strict quoted ones,
 * quotes that may be mere text in TSV, comments, and cells that are not copied. */
#include "daemon/runtimes/table/cells.h"

#include "daemon/runtimes/table/columns.h"
#include "daemon/runtimes/table/row.h"
#include "ipc/array.h"

#include <stdlib.h>

const char CELLS_AMBIGUOUS_QUOTES[] =
    "quotes enclose a tab, and may either join cells or be text; set \"quotes\" to yes or no";

enum outcome { READ, PLAIN, NEEDS_MORE, BROKEN };

void cells_init(struct cells *cells, const struct conf_table *conf)
{
    *cells = (struct cells){.conf = conf};
}

void cells_use_separator(struct cells *cells, char separator)
{
    memset(cells->stops, 0, sizeof cells->stops);
    cells->separator = separator;
    cells->stops['\n'] = cells->stops['\r'] = cells->stops[(unsigned char)separator] = true;
    if (cells->conf->inline_comment)
        cells->stops[(unsigned char)*cells->conf->inline_comment] = true;
}

void cells_free(struct cells *cells)
{
    buffer_free(&cells->unquoted);
    free(cells->list);
}

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

static bool is_comment(const struct cells *cells, const char *at)
{
    return cells->conf->inline_comment && input_begins(at, cells->conf->inline_comment);
}

static inline bool is_stop(const struct cells *cells, const char *at)
{
    return cells->stops[(unsigned char)*at] &&
           (*at == cells->separator || is_line_end(*at) || is_comment(cells, at));
}

static inline const char *next_stop(const struct cells *cells, const char *at)
{
    while (!is_stop(cells, at))
        at++;
    return at;
}

/* `text` begins with a quote. False unless only blanks follow the one that closes it. */
static bool unquote(struct cells *cells, struct resp_string text)
{
    size_t before = buffer_size(&cells->unquoted);
    const char *at = text.bytes + 1, *end = text.bytes + text.size;
    for (const char *quote; (quote = memchr(at, '"', (size_t)(end - at))); at = quote + 2) {
        bool is_doubled = quote + 1 < end && quote[1] == '"';
        buffer_append(&cells->unquoted, at, (size_t)(quote - at) + is_doubled);
        if (is_doubled)
            continue;
        if (quote + 1 + strspn(quote + 1, " \t") >= end)
            return true;
        break;
    }
    buffer_truncate(&cells->unquoted, before);
    return false;
}

/* The first stop outside the quotes that open at `at`, or NULL if the window has none. */
static const char *quoted_end(const struct cells *cells, const char *at, const char *end)
{
    for (;; at++) {
        if (*at == '"' && !(at = memchr(at + 1, '"', (size_t)(end - at - 1))))
            return NULL;
        if (is_stop(cells, at))
            return at;
    }
}

static enum outcome broken(struct cells *cells, const char *fault)
{
    cells->fault = fault;
    return BROKEN;
}

/* Reads the cell whose first quote is at `start`. Until the row is complete, its `bytes` are NULL,
 * since `unquoted` may move. */
static enum outcome read_quoted(struct cells *cells, const char *start, const char *window_end,
                                bool can_extend, struct resp_string *cell, const char **end)
{
    /* Plain TSV has no quoting, and Excel's has. */
    bool doubtful = cells->separator == '\t' && cells->conf->quotes == CONF_QUOTES_AUTO;
    *end = quoted_end(cells, start, window_end);
    if (!*end && can_extend)
        return NEEDS_MORE;
    if (!*end)
        return doubtful ? PLAIN : broken(cells, "an unclosed quote");

    struct resp_string text = text_between(start, *end);
    size_t before = buffer_size(&cells->unquoted), lines = input_count_lines(text);
    if (!unquote(cells, text)) {
        /* As in: "Weird Al" Yankovic */
        struct resp_string trimmed = text_trim(text);
        if (doubtful || (*end == next_stop(cells, start) && trimmed.bytes[trimmed.size - 1] != '"'))
            return PLAIN;
        return broken(cells, lines ? "an unclosed quote"
                                   : "a quote within a quoted cell must be written twice");
    }
    if (doubtful && memchr(text.bytes, '\t', text.size)) {
        if (lines)
            return broken(cells, CELLS_AMBIGUOUS_QUOTES);
        cells->quoted_tab = true;
    }
    cells->extra_lines += lines;
    *cell = (struct resp_string){NULL, buffer_size(&cells->unquoted) - before};
    return READ;
}

static void add_cell(struct cells *cells, struct resp_string cell)
{
    if (cells->count == cells->capacity)
        cells->list =
            buffer_must(array_make_room(cells->list, &cells->capacity, cells->count, sizeof cell));
    cells->list[cells->count++] = cell;
}

static enum outcome split(struct cells *cells, const struct input *input, bool can_extend)
{
    const struct conf_table *conf = cells->conf;
    cells->count = cells->extra_lines = 0;
    cells->quoted_tab = false;
    buffer_truncate(&cells->unquoted, 0);
    for (const char *at = input->at, *end;; at = end + 1) {
        const char *first = at;
        while (*first == ' ' || (*first == '\t' && cells->separator != '\t'))
            first++;
        struct resp_string cell;
        enum outcome outcome = PLAIN;
        if (*first == '"' && conf->quotes != CONF_QUOTES_NO)
            outcome = read_quoted(cells, first, input->end, can_extend, &cell, &end);
        if (outcome == PLAIN) {
            end = next_stop(cells, first);
            cell = text_between(cells->separator == ' ' ? first : at, end);
            while (cell.size && cell.bytes[cell.size - 1] == ' ' && is_comment(cells, end))
                cell.size--;
            cell = conf->trim ? text_trim(cell) : cell;
        } else if (outcome != READ) {
            return outcome;
        }
        if (cells->count == COLUMNS_MAX)
            return broken(cells, "the row has more than 16384 cells");
        add_cell(cells, cell);
        if (*end == cells->separator && !is_comment(cells, end))
            continue;
        while (!is_line_end(*end))
            end++;
        cells->ending = end;
        return end - input->at > ROW_MAX_SIZE ? broken(cells, "the row is longer than 128M") : READ;
    }
}

bool cells_split(struct cells *cells, struct input *input)
{
    enum outcome outcome = split(cells, input, true);
    while (outcome == NEEDS_MORE) {
        bool extended = input_extend(input);
        outcome = input->fault[0] ? broken(cells, input->fault) : split(cells, input, extended);
    }
    if (outcome == BROKEN)
        return false;
    const char *unquoted = cells->unquoted.data ? cells->unquoted.data : "";
    for (size_t i = 0; i < cells->count; i++)
        if (!cells->list[i].bytes) {
            cells->list[i].bytes = unquoted;
            unquoted += cells->list[i].size;
        }
    cells->filled = cells->count;
    while (cells->filled && !text_trim(cells->list[cells->filled - 1]).size)
        cells->filled--;
    return true;
}
