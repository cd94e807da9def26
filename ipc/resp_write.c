#include "ipc/resp_write.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEADER_ROOM = 24, MAX_LINE = 4096 };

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
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    for (size_t i = digits; i-- > 0; number /= 10)
        at[i] = (char)('0' + number % 10);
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
    size_t size = strnlen(text, MAX_LINE);
    /* A cut falls between UTF-8 characters, since clients decode these lines. */
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    char *at = buffer_reserve(writer->out, size + 3);
    *at++ = type;
    for (size_t i = 0; i < size; i++)
        *at++ = (char)((unsigned char)text[i] < ' ' || text[i] == 0x7f ? ' ' : text[i]);
    commit(writer, put_line_end(at));
}

void resp_write_string(struct resp_writer *writer, const char *bytes, size_t size)
{
    if (writer->limit && (size > writer->limit || writer->overflowed)) {
        writer->overflowed = true;
        return;
    }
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

void resp_write_big_int(struct resp_writer *writer, const char *digits, size_t size)
{
    if (!writer->resp3) {
        resp_write_string(writer, digits, size);
        return;
    }
    char *at = buffer_reserve(writer->out, size + 3);
    *at++ = '(';
    commit(writer, put_line_end(mempcpy(at, digits, size)));
}

void resp_write_null(struct resp_writer *writer)
{
    if (writer->resp3)
        write_line(writer, '_', "");
    else
        write_line(writer, '$', "-1");
}

void resp_write_double(struct resp_writer *writer, double value)
{
    /* A job that calls this may have set a locale. The C library allocates nothing for "C". */
    locale_t plain = buffer_must(newlocale(LC_ALL_MASK, "C", NULL)), callers = uselocale(plain);
    /* The shortest text that reads back as the same number. */
    char text[32] = "nan";
    for (int digits = 15; digits <= 17 && !__builtin_isnan(value); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    uselocale(callers);
    freelocale(plain);
    if (writer->resp3)
        write_line(writer, ',', text);
    else
        resp_write_text(writer, text);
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
