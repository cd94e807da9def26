/* Splits the row at the start of an input's window into cells. */
#pragma once

#include "conf/conf.h"
#include "daemon/runtimes/table/input.h"

struct cells {
    /* The row, which lasts until the next call or until the window moves. */
    struct resp_string *list;
    size_t count;
    size_t filled;      /* the count without the blank cells at the end */
    const char *ending; /* of its last line */
    size_t extra_lines; /* those within quotes */
    bool quoted_tab;    /* in a TSV file whose quotes may be mere text */
    const char *fault;

    const struct conf_table *conf;
    char separator;
    bool stops[256]; /* the bytes that may end a cell */
    size_t capacity;
    struct buffer unquoted;
};

extern const char CELLS_AMBIGUOUS_QUOTES[];

void cells_init(struct cells *cells, const struct conf_table *conf);
void cells_use_separator(struct cells *cells, char separator);
void cells_free(struct cells *cells);

/* Extends the window as needed, but does not move past the row. On false, `fault` is the cause and
 * `extra_lines` says how far into the row it lies. */
bool cells_split(struct cells *cells, struct input *input);
