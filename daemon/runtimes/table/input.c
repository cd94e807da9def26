#include "daemon/runtimes/table/input.h"

#include "daemon/runtimes/build.h"
#include "daemon/runtimes/table/row.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { CHUNK = 64 << 10, DOS_END_OF_FILE = 0x1a };

bool input_fail(struct input *input, size_t line, const char *format, ...)
{
    if (input->fault[0])
        return false;
    size_t room = sizeof input->fault;
    int size = line ? snprintf(input->fault, room, "%.1000s:%zu: ", input->conf->file, line)
                    : snprintf(input->fault, room, "%.1000s: ", input->conf->file);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(input->fault + size, room - (size_t)size, format, arguments);
    va_end(arguments);
    input->finished = true;
    return false;
}

static size_t ending_size(const char *at, const char *end)
{
    const char *feed = at;
    /* Two CRs come from writing CRLF through a stream that adds its own. */
    while (feed < end && feed < at + 2 && *feed == '\r')
        feed++;
    return feed < end && *feed == '\n' ? (size_t)(feed - at) + 1 : 1;
}

size_t input_count_lines(struct resp_string text)
{
    size_t lines = 0;
    for (const char *at = text.bytes, *end = at + text.size; at < end;) {
        bool ending = *at == '\n' || *at == '\r';
        lines += ending;
        at += ending ? ending_size(at, end) : 1;
    }
    return lines;
}

static size_t line_after(const struct input *input, size_t size)
{
    return input->line + input_count_lines((struct resp_string){buffer_bytes(&input->text), size});
}

/* The first NUL, or the first character beyond Unicode, which glibc's iconv lets through. */
static const char *text_end(const char *at)
{
    for (;; at++) {
        at += strcspn(at, "\xf4\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd");
        if (*at != '\xf4' || (unsigned char)at[1] >= 0x90)
            return at;
    }
}

static bool decode(struct input *input, bool last)
{
    char *from = buffer_bytes(&input->raw);
    size_t left = buffer_size(&input->raw), before = buffer_size(&input->text);
    int error = E2BIG;
    while (error == E2BIG) {
        size_t room = 2 * left + 64;
        char *start = buffer_reserve(&input->text, room), *to = start;
        /* Without input, iconv gives up a character that it held back for a combining mark. */
        error =
            iconv(input->decoder, left ? &from : NULL, &left, &to, &room) == (size_t)-1 ? errno : 0;
        buffer_commit(&input->text, (size_t)(to - start));
    }
    buffer_consume(&input->raw, buffer_size(&input->raw) - left);

    *buffer_reserve(&input->text, 1) = 0;
    const char *text = buffer_bytes(&input->text), *end = text + buffer_size(&input->text);
    const char *stop = text_end(text + before);
    if (stop == end && (!error || (error == EINVAL && !last)))
        return true;
    size_t line = line_after(input, (size_t)(stop - text));
    if (stop < end && !*stop)
        return input_fail(input, line,
                          "a NUL byte: the file is not text, or needs \"encoding\" set to its "
                          "own, such as UTF-16");
    return input_fail(input, line,
                      "byte 0x%02x is not %s text; set \"encoding\" to the file's own, such as "
                      "windows-1252 or UTF-16",
                      (unsigned char)(stop < end ? *stop : *from), input->conf->encoding);
}

static bool read_chunk(struct input *input)
{
    ssize_t size =
        TEMP_FAILURE_RETRY(read(input->origin.stream, buffer_reserve(&input->raw, CHUNK), CHUNK));
    if (size < 0)
        return input_fail(input, 0, "cannot read the file: %s", strerror(errno));
    buffer_commit(&input->raw, (size_t)size);
    if (size == 0 && !origin_finish(&input->origin))
        return input_fail(input, 0, "%s", input->origin.fault);
    input->finished = size == 0;
    /* Indexing takes the last quarter. */
    build_progress(3 * origin_position(&input->origin), 4 * (uint64_t)input->origin.status.st_size);
    return decode(input, size == 0);
}

/* Where the last whole line ends, or 0. CRs at the very end may yet be followed by an LF. */
static size_t whole_lines(const char *text, size_t from, size_t size)
{
    for (int held = 0; held < 2 && size > from && text[size - 1] == '\r'; held++)
        size--;
    while (size > from && text[size - 1] != '\n' && text[size - 1] != '\r')
        size--;
    return size > from ? size : 0;
}

bool input_extend(struct input *input)
{
    struct buffer *text = &input->text;
    size_t old = (size_t)(input->end - input->at), size = 0;
    if (input->finished || old > ROW_MAX_SIZE)
        return false;
    buffer_consume(text, (size_t)(input->at - buffer_bytes(text)));
    /* Doubling keeps the cost linear for a row that is read again after each extension. */
    for (size_t searched = old, whole = old; size <= 2 * old;) {
        bool good = read_chunk(input);
        if (good && input->finished) {
            buffer_append(text, "\n", 1);
            size = buffer_size(text);
            break;
        }
        size_t found = whole_lines(buffer_bytes(text), searched, buffer_size(text));
        size = whole = found ? found : whole;
        searched = buffer_size(text);
        if (good && searched - whole > ROW_MAX_SIZE)
            good = input_fail(input, line_after(input, whole), "the line is longer than %dM",
                              ROW_MAX_SIZE >> 20);
        if (!good) {
            input->at = input->end = buffer_bytes(text);
            return false;
        }
        if (size > ROW_MAX_SIZE)
            break;
    }
    input->at = buffer_bytes(text);
    input->end = input->at + size;
    return true;
}

bool input_open(struct input *input, const struct conf_table *conf)
{
    *input = (struct input){.line = 1, .conf = conf};
    input->at = input->end = buffer_reserve(&input->text, CHUNK);
    input->decoder = iconv_open("UTF-8", conf->encoding);
    if (!origin_open(&input->origin, conf))
        return input_fail(input, 0, "%s", input->origin.fault);
    if (input->decoder == (iconv_t)-1)
        return input_fail(input, 0, "unknown encoding \"%s\"", conf->encoding);
    return input_extend(input);
}

bool input_check_unchanged(struct input *input)
{
    if (origin_is_unchanged(&input->origin))
        return true;
    input->fault[0] = '\0';
    return input_fail(input, 0, "%s", input->origin.fault);
}

void input_close(struct input *input)
{
    origin_close(&input->origin);
    if (input->decoder != (iconv_t)-1)
        iconv_close(input->decoder);
    buffer_free(&input->raw);
    buffer_free(&input->text);
}

struct resp_string input_line(const struct input *input)
{
    return (struct resp_string){input->at, strcspn(input->at, "\r\n")};
}

void input_advance(struct input *input, const char *ending, size_t lines)
{
    input->at = ending + ending_size(ending, input->end);
    input->line += lines + 1;
}

bool input_begins(const char *at, const char *prefix)
{
    for (; prefix && *prefix && *prefix == *at; at++)
        prefix++;
    return prefix && !*prefix;
}

static bool is_skipped(const struct input *input)
{
    const char *first = input->at;
    while (*first == ' ' || (*first == '\t' && !input->tabs_separate) || *first == '\f' ||
           *first == DOS_END_OF_FILE)
        first++;
    return *first == '\n' || *first == '\r' || input_begins(first, input->conf->comment) ||
           input_begins(first, input->conf->inline_comment);
}

bool input_find_line(struct input *input)
{
    while (input->at < input->end || input_extend(input)) {
        /* Files that were joined have a byte order mark at the start of each. */
        while (input_begins(input->at, "\ufeff"))
            input->at += 3;
        if (!is_skipped(input))
            return true;
        input_advance(input, input->at + input_line(input).size, 0);
    }
    return false;
}
