#include "ipc/resp_write.h"

#include "ipc/utf8.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { HEADER_ROOM = 24, MAX_LINE = 4096, WORTH_DIVERTING = 32 << 10 };

static void commit(struct resp_writer *writer, const char *end)
{
    struct buffer *out = writer->out;
    size_t size = (size_t)(end - out->data) - out->end;
    if (writer->limit && buffer_size(out) + size > writer->limit)
        writer->overflowed = true;
    else
        buffer_commit(out, size);
}

static char *put_line_end(char *at)
{
    *at++ = '\r';
    *at++ = '\n';
    return at;
}

/* Every value has one such line, and snprintf would cost more than the rest of a lookup. */
static char *put_number_line(char *at, uint64_t number)
{
    size_t digits = 1;
    for (uint64_t power = 1, tenth = number / 10; power <= tenth; power *= 10)
        digits++;
    /* Two digits at a time, since each division waits for the one before. */
    char *left = at + digits;
    for (; number >= 10; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--left = (char)('0' + pair % 10);
        *--left = (char)('0' + pair / 10);
    }
    if (left > at)
        *at = (char)('0' + number);
    return put_line_end(at + digits);
}

static void write_header(struct resp_writer *writer, char type, uint64_t number)
{
    char *at = buffer_reserve(writer->out, HEADER_ROOM);
    *at++ = type;
    commit(writer, put_number_line(at, number));
}

static void write_line(struct resp_writer *writer, char type, const char *text)
{
    size_t size = utf8_fit(text, strnlen(text, MAX_LINE + 1), MAX_LINE);
    char *at = buffer_reserve(writer->out, size + 3);
    *at++ = type;
    for (size_t i = 0; i < size; i++)
        *at++ = (char)((unsigned char)text[i] < ' ' || text[i] == 0x7f ? ' ' : text[i]);
    commit(writer, put_line_end(at));
}

static bool divert(struct resp_writer *writer, const char *bytes, size_t size)
{
    char line[HEADER_ROOM] = "$";
    size_t line_size = (size_t)(put_number_line(line + 1, size) - line);
    return !buffer_size(writer->out) && (!writer->limit || line_size + size + 2 <= writer->limit) &&
           writer->divert(line, line_size, bytes, size);
}

void resp_write_string(struct resp_writer *writer, const char *bytes, size_t size)
{
    if (writer->limit && (size > writer->limit || writer->overflowed)) {
        writer->overflowed = true;
        return;
    }
    if (size >= WORTH_DIVERTING && writer->divert && divert(writer, bytes, size))
        return;
    char *at = buffer_reserve(writer->out, HEADER_ROOM + size + 2);
    *at++ = '$';
    at = put_number_line(at, size);
    if (size)
        memcpy(at, bytes, size);
    commit(writer, put_line_end(at + size));
}

void resp_write_text(struct resp_writer *writer, const char *text)
{
    resp_write_string(writer, text, strlen(text));
}

void resp_write_int(struct resp_writer *writer, int64_t value)
{
    char *at = buffer_reserve(writer->out, HEADER_ROOM);
    *at++ = ':';
    if (value < 0)
        *at++ = '-';
    commit(writer, put_number_line(at, value < 0 ? -(uint64_t)value : (uint64_t)value));
}

/* A number of a type that RESP2 lacks, and sends as a string. */
static void write_numeral(struct resp_writer *writer, char type, const char *digits, size_t size)
{
    if (!writer->resp3) {
        resp_write_string(writer, digits, size);
        return;
    }
    char *at = buffer_reserve(writer->out, size + 3);
    *at++ = type;
    commit(writer, put_line_end(mempcpy(at, digits, size)));
}

void resp_write_big_int(struct resp_writer *writer, const char *digits, size_t size)
{
    write_numeral(writer, '(', digits, size);
}

void resp_write_null(struct resp_writer *writer)
{
    if (writer->resp3)
        write_line(writer, '_', "");
    else
        write_line(writer, '$', "-1");
}

/* C++'s std::to_chars, which writes the shortest text that reads back as the same number, in any
 * locale. C has nothing like it. It is linked statically, and needs no other part of its library.
 */
enum chars_format { CHARS_SCIENTIFIC = 1, CHARS_FIXED = 2 };
struct to_chars_result {
    char *end;
    int error;
} to_chars(char *first, char *last, double value,
           enum chars_format format) __asm__("_ZSt8to_charsPcS_dSt12chars_format");

void resp_write_double(struct resp_writer *writer, double value)
{
    /* As with %g. Every whole number that a double counts exactly is written in full. */
    bool is_fixed = value == 0 || (fabs(value) >= 1e-4 && fabs(value) < 1e16);
    char text[32];
    char *end = to_chars(text, text + sizeof text, isnan(value) ? NAN : value,
                         is_fixed ? CHARS_FIXED : CHARS_SCIENTIFIC)
                    .end;
    write_numeral(writer, ',', text, (size_t)(end - text));
}

void resp_write_bool(struct resp_writer *writer, bool value)
{
    if (writer->resp3)
        write_line(writer, '#', value ? "t" : "f");
    else
        resp_write_int(writer, value);
}

void resp_write_array(struct resp_writer *writer, size_t count)
{
    write_header(writer, '*', count);
}

void resp_write_map(struct resp_writer *writer, size_t pairs)
{
    if (writer->resp3)
        write_header(writer, '%', pairs);
    else
        write_header(writer, '*', 2 * (uint64_t)pairs);
}

void resp_write_words(struct resp_writer *writer, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    resp_write_array(writer, count);
    for (size_t i = 0; i < count; i++)
        resp_write_text(writer, words[i]);
}

void resp_write_pong(struct resp_writer *writer, const struct resp_string *args, size_t count)
{
    if (count > 1)
        resp_write_error(writer, "ERR wrong number of arguments for 'ping' command");
    else if (count)
        resp_write_string(writer, args->bytes, args->size);
    else
        resp_write_status(writer, "PONG");
}

void resp_write_status(struct resp_writer *writer, const char *text)
{
    write_line(writer, '+', text);
}

void resp_write_error(struct resp_writer *writer, const char *format, ...)
{
    char text[MAX_LINE + 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    write_line(writer, '-', text);
}
