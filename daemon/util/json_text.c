#include "daemon/util/json_text.h"

#include "ipc/digits.h"

#include <endian.h>
#include <stdint.h>

enum { MAX_DEPTH = 2048, REPLACEMENT = 0xfffd, LONGEST_ESCAPE = 6 };

enum { HALF = 8 };
typedef signed char block __attribute__((vector_size(2 * HALF)));
typedef uint64_t halves __attribute__((vector_size(2 * HALF)));

/* The letter that follows the backslash in a byte's short escape, and the other way round. */
static const char LETTERS[128] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                  ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
static const uint8_t BYTES[256] = {['b'] = '\b', ['t'] = '\t', ['n'] = '\n',  ['f'] = '\f',
                                   ['r'] = '\r', ['"'] = '"',  ['\\'] = '\\', ['/'] = '/'};

/* How many of the bytes of `first` and `second` come before the first that is a quote, a backslash,
 * a control character or not ASCII. */
static inline int count_ascii(const char *first, const char *second)
{
    uint64_t low, high;
    memcpy(&low, first, sizeof low);
    memcpy(&high, second, sizeof high);
    block bytes = (block)(halves){low, high};
    halves found = (halves)((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
    if (found[0])
        return __builtin_ctzll(le64toh(found[0])) / 8;
    return found[1] ? HALF + __builtin_ctzll(le64toh(found[1])) / 8 : 2 * HALF;
}

/* The first such byte, or `end`. */
static inline const char *ascii_end(const char *at, const char *end)
{
    int count;
    for (; end - at >= 2 * HALF; at += 2 * HALF)
        if ((count = count_ascii(at, at + HALF)) < 2 * HALF)
            return at + count;
    /* The two halves of a shorter rest overlap. */
    if (end - at >= HALF)
        return (count = count_ascii(at, end - HALF)) < HALF ? at + count : end - 2 * HALF + count;
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* The size of the character of several bytes at `at`, or 0 if there is no well-formed one. */
static inline size_t character_size(const char *at, const char *end)
{
    const unsigned char *bytes = (const unsigned char *)at;
    size_t size = *bytes < 0xc2 ? 0 : *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : *bytes < 0xf5 ? 4 : 0;
    if (!size || (size_t)(end - at) < size)
        return 0;
    /* These bounds keep out overlong forms, surrogates and what lies beyond Unicode. */
    unsigned least = *bytes == 0xe0 ? 0xa0 : *bytes == 0xf0 ? 0x90 : 0x80;
    unsigned most = *bytes == 0xed ? 0x9f : *bytes == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < least || bytes[1] > most)
        return 0;
    for (size_t i = 2; i < size; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return size;
}

/* The first byte that cannot stand for itself in a string, or `end`. */
static inline const char *plain_end(const char *at, const char *end)
{
    for (;;) {
        const char *first = at = ascii_end(at, end);
        for (size_t size; at < end && (size = character_size(at, end));)
            at += size;
        if (at == first || at == end)
            return at;
    }
}

static char *put_escape(char *to, unsigned char byte)
{
    *to++ = '\\';
    if ((*to = LETTERS[byte]))
        return to + 1;
    to = mempcpy(to, "u00", 3);
    *to++ = (char)('0' + byte / 16);
    *to++ = "0123456789abcdef"[byte % 16];
    return to;
}

bool json_text_quote(struct buffer *out, struct resp_string text)
{
    size_t before = buffer_size(out);
    buffer_append(out, "\"", 1);
    for (const char *at = text.bytes, *end = at + text.size, *stop;; at = stop + 1) {
        stop = plain_end(at, end);
        if (stop < end && (*stop & 0x80)) {
            buffer_truncate(out, before);
            return false;
        }
        char *start = buffer_reserve(out, (size_t)(end - at) + LONGEST_ESCAPE);
        char *to = stop > at ? mempcpy(start, at, (size_t)(stop - at)) : start;
        to = stop < end ? put_escape(to, (unsigned char)*stop) : mempcpy(to, "\"", 1);
        buffer_commit(out, (size_t)(to - start));
        if (stop == end)
            return true;
    }
}

static bool fail(struct json_text_reader *reader, const char *fault)
{
    reader->fault = fault;
    return false;
}

static inline void skip_space(struct json_text_reader *reader)
{
    const char *at = reader->at;
    while (*at == ' ' || *at == '\t' || ((*at == '\n' || *at == '\r') && at < reader->end))
        at++;
    reader->at = at;
}

static inline bool take(struct json_text_reader *reader, char wanted)
{
    if (*reader->at != wanted)
        skip_space(reader);
    if (*reader->at != wanted)
        return false;
    reader->at++;
    skip_space(reader);
    return true;
}

bool json_text_take(struct json_text_reader *reader, char wanted)
{
    return take(reader, wanted);
}

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* The number in the escape \uXXXX at `at`, or -1. */
static long code_at(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    long code = 0;
    for (size_t i = 2; i < LONGEST_ESCAPE; i++) {
        int digit = digits_hex(at[i]);
        if (digit < 0)
            return -1;
        code = 16 * code + digit;
    }
    return code;
}

/* Returns the character of the escape at *at and moves past it, or fails and returns -1. */
static long read_escape(struct json_text_reader *reader, const char **at)
{
    long code = BYTES[(unsigned char)(*at)[1]], low;
    if (code) {
        *at += 2;
        return code;
    }
    if ((code = code_at(*at)) < 0) {
        fail(reader, "the string has an invalid escape");
        return -1;
    }
    *at += LONGEST_ESCAPE;
    if (code < 0xd800 || code > 0xdfff)
        return code;
    if (code < 0xdc00 && (low = code_at(*at)) >= 0xdc00 && low <= 0xdfff) {
        *at += LONGEST_ESCAPE;
        return 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    return reader->is_lenient || fail(reader, "the string has half of a surrogate pair")
               ? REPLACEMENT
               : -1;
}

static char *put_character(char *to, long code)
{
    static const unsigned char marks[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(marks[more] | code >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return to;
}

/* The string's first run of plain bytes ends at `stop`. Within an array or an object, it is only
 * checked. */
static bool read_escaped(struct json_text_reader *reader, const char *stop,
                         struct resp_string *value)
{
    char *to = reader->room;
    for (const char *at = reader->at + 1;; stop = plain_end(at, reader->end)) {
        if (!reader->depth)
            to = (char *)memmove(to, at, (size_t)(stop - at)) + (stop - at);
        if (*stop == '"')
            break;
        if (*stop != '\\')
            return fail(reader, stop == reader->end ? "the string is not closed"
                                : *stop & 0x80      ? "the string is not UTF-8"
                                                    : "the string has a control character");
        at = stop;
        long code = read_escape(reader, &at);
        if (code < 0)
            return false;
        if (!reader->depth)
            to = put_character(to, code);
    }
    *value = (struct resp_string){reader->room, (size_t)(to - reader->room)};
    reader->room = to;
    reader->at = stop + 1;
    return true;
}

static inline bool read_string(struct json_text_reader *reader, struct resp_string *value)
{
    const char *start = reader->at + 1, *stop = ascii_end(start, reader->end);
    if (*stop != '"' && *(stop = plain_end(stop, reader->end)) != '"')
        return read_escaped(reader, stop, value);
    *value = (struct resp_string){start, (size_t)(stop - start)};
    reader->at = stop + 1;
    return true;
}

bool json_text_read_name(struct json_text_reader *reader, struct resp_string *name)
{
    if (*reader->at != '"')
        return fail(reader, "expected a name in double quotes");
    return read_string(reader, name) && (take(reader, ':') || fail(reader, "expected a colon"));
}

static bool skip_nested(struct json_text_reader *reader)
{
    char closing = *reader->at == '{' ? '}' : ']';
    if (++reader->depth > MAX_DEPTH)
        return fail(reader, "nested more than 2048 deep");
    take(reader, *reader->at);
    for (bool has_more = *reader->at != closing; has_more; has_more = take(reader, ',')) {
        struct resp_string part;
        if ((closing == '}' && !json_text_read_name(reader, &part)) ||
            !json_text_read(reader, &part))
            return false;
    }
    if (*reader->at != closing)
        return fail(reader, "expected a comma or a closing bracket");
    reader->depth--;
    reader->at++;
    return true;
}

/* The end of one or more digits, or NULL. */
static const char *digits_end(const char *at)
{
    const char *start = at;
    while (is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

static const char *number_end(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : digits_end(at);
    if (at && *at == '.')
        at = digits_end(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = digits_end(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at && !is_digit(*at) ? at : NULL;
}

static bool skip_literal(struct json_text_reader *reader)
{
    enum { STRICT_WORDS = 3, ALL_WORDS = 6 };
    static const char *const words[] = {"true", "false", "null", "NaN", "Infinity", "-Infinity"};
    const char *start = reader->at, *end = number_end(start);
    for (size_t i = 0; !end && i < (reader->is_lenient ? ALL_WORDS : STRICT_WORDS); i++) {
        size_t size = *start == *words[i] ? strlen(words[i]) : SIZE_MAX;
        if (size <= (size_t)(reader->end - start) && memcmp(start, words[i], size) == 0)
            end = start + size;
    }
    if (!end)
        return fail(reader, "expected a string, number, true, false, null, array or object");
    reader->at = end;
    return true;
}

bool json_text_read(struct json_text_reader *reader, struct resp_string *value)
{
    const char *start = reader->at;
    if (*start == '"')
        return read_string(reader, value);
    if (!(*start == '{' || *start == '[' ? skip_nested(reader) : skip_literal(reader)))
        return false;
    *value = (struct resp_string){start, (size_t)(reader->at - start)};
    return true;
}
