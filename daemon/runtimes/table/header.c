#include "daemon/runtimes/table/header.h"

#include "daemon/runtimes/table/intake.h"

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

void header_free(struct header *header)
{
    columns_free(&header->columns);
    free(header->given);
    header->given = NULL;
}

static void add_made_up_name(struct columns *columns, const struct columns *taken,
                             struct resp_string given)
{
    struct buffer name = {0};
    size_t index;
    buffer_printf(&name, "%.*s%s%zu", (int)given.size, given.bytes, given.size ? "_" : "column",
                  columns->count + 1);
    while (columns_find(taken, text_of(name.data), &index) ||
           columns_find(columns, text_of(name.data), &index))
        buffer_printf(&name, "_");
    columns_add(columns, text_of(name.data), columns->count);
    buffer_free(&name);
}

static bool name_columns(struct load *load, const struct resp_string *cells, size_t count,
                         struct header *header)
{
    for (size_t i = 0; i < count; i++)
        if (!intake_learn_cases(load, cells[i]))
            return false;
    struct columns given = {0};
    for (size_t i = 0, index; i < count; i++)
        if (!columns_find_exactly(&given, text_trim(cells[i]), &index))
            columns_add(&given, text_trim(cells[i]), i);
    header_free(header);
    header->given = buffer_must(calloc(count + 1, sizeof *header->given));
    for (size_t i = 0, next = 0; i < count; i++) {
        struct resp_string name = text_trim(cells[i]);
        header->given[i] = name.size;
        bool is_first = next < given.count && given.list[next].position == i;
        next += is_first;
        if (name.size && is_first)
            columns_add(&header->columns, name, i);
        else
            add_made_up_name(&header->columns, &given, name);
    }
    columns_free(&given);
    return true;
}

static bool has_name(const struct cells *cells, const char *name)
{
    for (size_t i = 0; i < cells->filled; i++)
        if (columns_same_name(cells->list[i], text_of(name)))
            return true;
    return false;
}

static size_t count_keys(const struct load *load, const struct cells *cells)
{
    const char *whole = load->table->conf->key;
    if (whole && has_name(cells, whole))
        return load->key_count;
    size_t found = 0;
    for (size_t key = 0; key < load->key_count; key++)
        found += has_name(cells, load->key_names[key]);
    return found;
}

static size_t count_keys_among_made_up_names(struct load *load, const struct cells *cells)
{
    struct header header = {0};
    size_t found = 0;
    if (cells->filled && name_columns(load, cells->list, cells->count, &header))
        for (size_t key = 0, index; key < load->key_count; key++)
            found += columns_find(&header.columns, text_of(load->key_names[key]), &index);
    header_free(&header);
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

static struct reading best_reading(struct load *load, struct cells *cells, const char *separators,
                                   bool makes_up_names)
{
    struct reading best = {0};
    for (; *separators; separators++) {
        if (!try_separator(load, cells, *separators)) {
            best.fault = cells->fault;
            continue;
        }
        struct reading reading = {*separators, count_keys(load, cells), 0, best.fault};
        if (makes_up_names && reading.keys < load->key_count)
            reading.keys = count_keys_among_made_up_names(load, cells);
        for (size_t i = 0; i < cells->filled; i++)
            reading.names += text_trim(cells->list[i]).size > 0;
        if (!best.separator || is_better(reading, best))
            best = reading;
    }
    return best;
}

static bool take_names(struct load *load, const struct resp_string *names, size_t count,
                       struct header *header)
{
    if (!name_columns(load, names, count, header))
        return false;
    for (size_t i = 0; i < count; i++)
        if (header->given[i] && header->given[i] < header->columns.list[i].name.size)
            tally_add(&load->table->repeated_names, load->input.line);
    return intake_find_keys(load, &header->columns, load->input.line);
}

static bool take_header(struct load *load, struct cells *cells, struct header *header)
{
    bool is_spaced = cells->filled > 1 && !cells->conf->trim;
    for (size_t i = 1; i < cells->filled; i++)
        is_spaced = is_spaced && cells->list[i].size && *cells->list[i].bytes == ' ';
    load->table->has_spaced_header = is_spaced;
    bool good = take_names(load, cells->list, cells->count, header);
    input_advance(&load->input, cells->ending, cells->extra_lines);
    return good;
}

/* A header of one name was a title if the next line has that name among others. */
static bool prefer_wider_header(struct load *load, struct cells *cells, struct header *header,
                                const char *separators)
{
    size_t title_line = load->input.line - 1;
    char separator = cells->separator;
    struct reading next = {0};
    if (input_find_line(&load->input))
        next = best_reading(load, cells, separators, false);
    if (next.keys < load->key_count || next.names <= 1) {
        cells_use_separator(cells, separator);
        return true;
    }
    tally_add(&load->table->titles, title_line);
    return try_separator(load, cells, next.separator) && take_header(load, cells, header);
}

/* The header is the first line that names the key columns. Failing that, the message lists the
 * cells of the line that came closest. */
static bool find_header(struct load *load, struct cells *cells, struct header *header,
                        const char *separators)
{
    struct input *input = &load->input;
    struct table *table = load->table;
    struct reading closest = {0};
    size_t first_line = input->line, closest_line = first_line;
    const char *broken = NULL;
    while (table->titles.count <= MAX_TITLE_LINES && input_find_line(input)) {
        /* Below a line of several cells, one with a blank cell is more likely data. */
        struct reading reading = best_reading(load, cells, separators, closest.names <= 1);
        if (input->fault[0])
            return false;
        if (table->titles.count == 0 && reading.names <= 1)
            broken = reading.fault;
        if (reading.separator)
            try_separator(load, cells, reading.separator);
        if (reading.keys == load->key_count)
            return take_header(load, cells, header) &&
                   (reading.names > 1 || prefer_wider_header(load, cells, header, separators));
        if (is_better(reading, closest)) {
            closest = reading;
            closest_line = input->line;
            name_columns(load, cells->list, cells->filled, header);
        }
        if (reading.names || !reading.separator)
            tally_add(&table->titles, input->line);
        input_advance(input, input->at + input_line(input).size, 0);
    }
    if (broken)
        return input_fail(input, first_line, "%s", broken);
    return intake_find_keys(load, &header->columns, closest_line);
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

static bool use_given_columns(struct load *load, struct cells *cells, struct header *header,
                              const char *separators)
{
    const struct conf_table *conf = load->table->conf;
    struct buffer names = {0};
    size_t count = 0;
    for (; conf->columns[count]; count++)
        buffer_append(&names, (struct resp_string[]){text_of(conf->columns[count])},
                      sizeof(struct resp_string));
    bool good = count <= COLUMNS_MAX
                    ? take_names(load, (struct resp_string *)names.data, count, header)
                    : input_fail(&load->input, 1, "\"columns\" names more than %d", COLUMNS_MAX);
    buffer_free(&names);
    if (!good)
        return false;
    cells_use_separator(cells, *separators);
    return separators[1] == 0 || count == 1 || !input_find_line(&load->input) ||
           infer_separator(load, cells, count);
}

bool header_read(struct load *load, struct cells *cells, struct header *header)
{
    char separators[sizeof SEPARATORS];
    read_separators(load, separators);
    return load->table->conf->columns ? use_given_columns(load, cells, header, separators)
                                      : find_header(load, cells, header, separators);
}
