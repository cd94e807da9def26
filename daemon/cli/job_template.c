#include "daemon/cli/job_template.h"

#include "daemon/util/log.h"
#include "ipc/resp_write.h"

#include <stdlib.h>

struct hole {
    const char *start, *end; /* NULL when there is none */
    size_t field;            /* from 1, or 0 for the whole piece */
};

/* On such short text, strstr would take a tenth of the time that a line costs. */
static struct hole find_hole(const struct job_template *job, const char *pattern)
{
    for (; (pattern = strchr(pattern, '{')); pattern++) {
        char *end = (char *)pattern + 1;
        size_t field = job->separator && *end >= '1' && *end <= '9' ? strtoul(end, &end, 10) : 0;
        if (*end == '}')
            return (struct hole){pattern, end + 1, field};
    }
    return (struct hole){0};
}

bool job_template_init(struct job_template *job, const struct options *options)
{
    *job = (struct job_template){.options = options, .separator = options->split};
    if (options->split && strcmp(options->split, "\\t") == 0)
        job->separator = "\t";
    bool has_whole_hole = false;
    for (size_t i = 1; i < options->word_count; i++) {
        has_whole_hole |= strcmp(options->words[i], "{}") == 0;
        for (struct hole hole = {.end = options->words[i]}; (hole = find_hole(job, hole.end)).start;
             job->hole_count++)
            if (hole.field > job->fields_needed)
                job->fields_needed = hole.field;
    }
    if (!options->files || job->hole_count == has_whole_hole)
        return true;
    log_print(LOG_ERR, "call: with --files, {} may stand only once, as a whole argument");
    return false;
}

void job_template_free(struct job_template *job)
{
    buffer_free(&job->word);
    buffer_free(&job->fields);
}

/* Returns how many fields there are. */
static size_t split(struct job_template *job, struct resp_string piece)
{
    size_t gap = strlen(job->separator);
    const char *end = piece.bytes + piece.size;
    buffer_truncate(&job->fields, 0);
    for (const char *at = piece.bytes, *next; at; at = next ? next + gap : NULL) {
        next = memmem(at, (size_t)(end - at), job->separator, gap);
        struct resp_string field = {at, (size_t)((next ?: end) - at)};
        buffer_append(&job->fields, &field, sizeof field);
    }
    return buffer_size(&job->fields) / sizeof piece;
}

static struct resp_string field_of(const struct job_template *job, struct resp_string piece,
                                   size_t number)
{
    if (number && job->separator)
        memcpy(&piece, buffer_bytes(&job->fields) + (number - 1) * sizeof piece, sizeof piece);
    return piece;
}

static void fill_word(struct job_template *job, const char *pattern, struct resp_string piece)
{
    struct buffer *word = &job->word;
    buffer_truncate(word, 0);
    for (struct hole hole; (hole = find_hole(job, pattern)).start; pattern = hole.end) {
        struct resp_string field = field_of(job, piece, hole.field);
        buffer_append(word, pattern, (size_t)(hole.start - pattern));
        buffer_append(word, field.bytes, field.size);
    }
    buffer_append(word, pattern, strlen(pattern));
}

bool job_template_write(struct job_template *job, struct resp_string piece, struct buffer *out)
{
    const struct options *options = job->options;
    size_t field_count = job->separator ? split(job, piece) : 1;
    if (field_count < job->fields_needed)
        return false;
    size_t appended = job->hole_count ? 0 : field_count;
    struct resp_writer writer = {.out = out};
    resp_write_array(&writer, options->word_count + appended);
    resp_write_text(&writer, options->words[0]);
    for (size_t i = 1; i < options->word_count; i++) {
        fill_word(job, options->words[i], piece);
        resp_write_string(&writer, job->word.data, buffer_size(&job->word));
    }
    for (size_t number = 1; number <= appended; number++) {
        struct resp_string field = field_of(job, piece, number);
        resp_write_string(&writer, field.bytes, field.size);
    }
    return true;
}
