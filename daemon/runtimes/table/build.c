/* Loads each [table:] section, logs what it has found, and registers the jobs that look rows up. */
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/runtimes/table/load.h"
#include "daemon/runtimes/table/lookup.h"

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void log_tally(const struct table *table, int priority, struct tally tally, const char *what)
{
    if (tally.count)
        log_print(priority, "[table:%s] %s: %zu, the first at %s:%zu", table->conf->name, what,
                  tally.count, table->conf->file, tally.first_line);
}

static void log_table(const struct table *table)
{
    const char *name = table->conf->name;
    size_t rows = table->rows.count, repeats = table->keys.repeat_count;
    log_print(LOG_INFO, "[table:%s] %zu row%s from %s", name, rows, plural(rows),
              table->conf->file);
    if (repeats)
        log_print(LOG_INFO, "[table:%s] %zu row%s with a repeated key; ROWS answers with all", name,
                  repeats, plural(repeats));
    if (table->ranges.overlap_count)
        log_print(LOG_INFO, "[table:%s] %zu ranges overlap; ROWS answers with all", name,
                  table->ranges.overlap_count);
    if (table->has_spaced_header)
        log_print(LOG_WARNING,
                  "[table:%s] the header has a space after each separator; cells keep such spaces "
                  "unless \"trim = yes\"",
                  name);
    log_tally(table, LOG_INFO, table->titles, "lines skipped above the header");
    log_tally(table, LOG_INFO, table->repeated_names,
              "repeated column names that end in their place, as in NAME_5");
    log_tally(table, LOG_INFO, table->repeated_headers, "copies of the header skipped");
    log_tally(table, LOG_WARNING, table->short_rows, "short rows filled with empty cells");
    log_tally(table, LOG_WARNING, table->empty_keys, "rows kept under an empty key");
}

bool table_build_all(const struct conf *conf)
{
    for (size_t i = 0; i < conf->table_count; i++) {
        char fault[LOG_LINE_MAX];
        build_step("table", conf->tables[i].name);
        const struct table *table = load_table(&conf->tables[i], fault);
        if (!table)
            return build_fail("%s", fault);
        table_add(table);
        log_table(table);
    }
    return !conf->table_count || table_register_jobs();
}
