#include "daemon/runtimes/table/header.h"

enum { MAX_TITLE_LINES = 100 };

static const char SEPARATORS[] = ",\t;|";

/* The separators that are possible, after reading Excel's "sep=" line if there is one. */
static void read_separators(struct load *load, char separators[sizeof SEPARATORS])
{
    struct input *input = &load->input;
    char given = load->table->conf->separator;
    if (input->at < input->end) {
        struct resp_string line = input_line(input);
        size_t at = *line.bytes == '"';
        if (line.size > at + 4 && strncasecmp(line.bytes + at, "sep=", 4) == 0 &&
            (line.bytes[at + 4] == '\t' || strchr(" ,;|:^~", line.bytes[at + 4]))) {
            given = (char)(given ? given : line.bytes[at + 4]);
            input_advance(input, line.bytes + line.size, 0);
        }
    }
    memcpy(separators, given ? (char[sizeof SEPARATORS]){given} : SEPARATORS, sizeof SEPARATORS);
}

static bool try_separator(struct load *load, struct cells *cells, char separator)
{
    cells_use_separator(cells, separator);
    return !load->input.fault[0] && cells_split(cells, &load->input);
}

static bool add_name(struct load *load, struct columns *named, struct resp_string name,
                     size_t position)
{
    size_t index;
    if (!load_learn_cases(load, name))
        return false;
    if (columns_find(named, name, &index))
        return input_fail(
            &load->input, load->input.line, "columns %zu and %zu are both named \"%.*s\"",
            named->list[index].position + 1, position + 1, TEXT_SHOWN(text_trim(name)));
    if (text_trim(name).size)
        columns_add(named, name, position);
    return true;
}

static size_t count_keys(const struct load *load, const struct cells *cells)
{
    size_t found = 0;
    for (size_t key = 0; key < load->key_count; key++) {
        size_t i = 0;
        while (i < cells->filled &&
               !columns_same_name(cells->list[i], text_of(load->key_names[key])))
            i++;
        found += i < cells->filled;
    }
    return found;
}

/* One way to read a line as the header. */
struct reading {
    char separator;
    size_t keys, names; /* the key columns that it has, and all its cells that are not blank */
    const char *fault;  /* that another separator met */
};

static bool is_better(struct reading a, struct reading b)
{
    return a.keys != b.keys ? a.keys > b.keys : a.names > b.names;
}

static struct reading best_reading(struct load *load, struct cells *cells, const char *separators)
{
    struct reading best = {0};
    for (; *separators; separators++) {
        if (!try_separator(load, cells, *separators)) {
            best.fault = cells->fault;
            continue;
        }
        struct reading reading = {*separators, count_keys(load, cells), 0, best.fault};
        for (size_t i = 0; i < cells->filled; i++)
            reading.names += text_trim(cells->list[i]).size > 0;
        if (!best.separator || is_better(reading, best))
            best = reading;
    }
    return best;
}

static bool take_header(struct load *load, struct cells *cells, struct columns *named)
{
    columns_free(named);
    for (size_t i = 0; i < cells->filled; i++)
        if (!add_name(load, named, cells->list[i], i))
            return false;
    bool good = load_find_keys(load, named, load->input.line);
    input_advance(&load->input, cells->ending, cells->extra_lines);
    return good;
}

/* A header of one name was a title if the next line has that name among others. */
static bool prefer_wider_header(struct load *load, struct cells *cells, struct columns *named,
                                const char *separators)
{
    size_t title_line = load->input.line - 1;
    char separator = cells->separator;
    struct reading next = {0};
    if (input_find_line(&load->input))
        next = best_reading(load, cells, separators);
    if (next.keys < load->key_count || next.names <= 1) {
        cells_use_separator(cells, separator);
        return true;
    }
    tally_add(&load->table->titles, title_line);
    return try_separator(load, cells, next.separator) && take_header(load, cells, named);
}

/* The header is the first line that names the key columns. Failing that, the message lists the
 * cells of the line that came closest. */
static bool find_header(struct load *load, struct cells *cells, struct columns *named,
                        const char *separators)
{
    struct input *input = &load->input;
    struct table *table = load->table;
    struct reading closest = {0};
    size_t first_line = input->line, closest_line = first_line, index;
    const char *broken = NULL;
    while (table->titles.count <= MAX_TITLE_LINES && input_find_line(input)) {
        struct reading reading = best_reading(load, cells, separators);
        if (input->fault[0])
            return false;
        if (table->titles.count == 0 && reading.names <= 1)
            broken = reading.fault;
        if (reading.separator)
            try_separator(load, cells, reading.separator);
        if (reading.keys == load->key_count)
            return take_header(load, cells, named) &&
                   (reading.names > 1 || prefer_wider_header(load, cells, named, separators));
        if (is_better(reading, closest)) {
            closest = reading;
            closest_line = input->line;
            columns_free(named);
            for (size_t i = 0; i < cells->filled; i++)
                if (text_trim(cells->list[i]).size && !columns_find(named, cells->list[i], &index))
                    columns_add(named, cells->list[i], i);
        }
        if (reading.names || !reading.separator)
            tally_add(&table->titles, input->line);
        input_advance(input, input->at + input_line(input).size, 0);
    }
    if (broken)
        return input_fail(input, first_line, "%s", broken);
    return load_find_keys(load, named, closest_line);
}

/* The separator is the one that gives the first row a cell for each column. */
static bool infer_separator(struct load *load, struct cells *cells, size_t count)
{
    struct input *input = &load->input;
    char found = 0;
    size_t most = 0;
    const char *broken = NULL;
    for (const char *separator = SEPARATORS; *separator; separator++) {
        if (!try_separator(load, cells, *separator)) {
            broken = cells->fault;
            continue;
        }
        most = cells->filled > most ? cells->filled : most;
        if (cells->count < count || cells->filled > count)
            continue;
        if (found)
            return input_fail(input, input->line,
                              "both \"%c\" and \"%c\" give the first row %zu cells; set "
                              "\"separator\"",
                              found, *separator, count);
        found = *separator;
    }
    cells_use_separator(cells, found);
    if (!found && broken && most <= 1)
        return input_fail(input, input->line, "%s", broken);
    return found || input_fail(input, input->line,
                               "\"columns\" names %zu, but the first row has %zu cell%s; correct "
                               "it, or set \"separator\" or \"comment\"",
                               count, most, most == 1 ? "" : "s");
}

static bool use_given_columns(struct load *load, struct cells *cells, struct columns *named,
                              const char *separators)
{
    const struct conf_table *conf = load->table->conf;
    for (size_t i = 0; conf->columns[i]; i++)
        if (i == COLUMNS_MAX || !add_name(load, named, text_of(conf->columns[i]), i))
            return input_fail(&load->input, 1, "\"columns\" names more than %d", COLUMNS_MAX);
    if (!load_find_keys(load, named, load->input.line))
        return false;
    cells_use_separator(cells, *separators);
    return separators[1] == 0 || named->count == 1 || !input_find_line(&load->input) ||
           infer_separator(load, cells, named->count);
}

bool header_read(struct load *load, struct cells *cells, struct columns *named)
{
    char separators[sizeof SEPARATORS];
    read_separators(load, separators);
    return load->table->conf->columns ? use_given_columns(load, cells, named, separators)
                                      : find_header(load, cells, named, separators);
}
