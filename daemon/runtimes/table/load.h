/* A table from the inside, and how the readers of each format fill one. */
#pragma once

#include "daemon/runtimes/table/columns.h"
#include "daemon/runtimes/table/input.h"
#include "daemon/runtimes/table/keys.h"
#include "daemon/runtimes/table/ranges.h"

/* Lines that were read in a way that the log should mention. */
struct tally {
    size_t count, first_line;
};

struct table {
    const struct conf_table *conf;
    struct resp_string name;
    struct key_index keys;     /* unless conf->range */
    struct range_index ranges; /* if conf->range */
    struct columns columns;
    struct row_store rows;
    time_t file_time;
    struct tally titles, repeated_names, repeated_headers, short_rows, empty_keys;
    bool has_spaced_header; /* as in "a, b", and `trim` is off */
};

struct load {
    struct table *table;
    struct input input;
    /* The key columns, or those of the range. Until the header shows a column whose whole name is
     * the `key` setting, that is taken for a list. */
    const char *key_names[KEYS_MAX_COLUMNS];
    size_t key_positions[KEYS_MAX_COLUMNS], key_count;
};

/* Returns the table, or NULL with the cause in `fault`. `conf` must outlive it. */
struct table *load_table(const struct conf_table *conf, char fault[LOG_LINE_MAX]);
void load_free(struct table *table);

/* The readers, which hand their rows to intake.h. On a fault they record it in the input, and
 * return false. */
bool delimited_read(struct load *load);
bool jsonl_read(struct load *load);
bool jsonl_recognize(const struct load *load);

static inline void tally_add(struct tally *tally, size_t line)
{
    if (tally->count++ == 0)
        tally->first_line = line;
}
