#include "daemon/runtimes/table/point.h"

#include <arpa/inet.h>
#include <float.h>

static bool parse_digits(struct resp_string text, unsigned base, uint128 *value)
{
    *value = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)(text.bytes[i] - (text.bytes[i] >= 'a' ? 'a' - 10 : '0'));
        if (digit >= base || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return text.size > 0;
}

/* Data frames and spreadsheets write integers as 1200.0 or 1.200E+03. Such a number is taken only
 * if it shows every digit, and has no more than a double holds, since it may have been rounded
 * otherwise. 1.000 is not, as its point may be a separator of thousands. */
static bool parse_whole_float(struct resp_string text, uint128 *value)
{
    const char *end = text.bytes + text.size, *point = memchr(text.bytes, '.', text.size);
    if (!point)
        return false;
    const char *mark = point + 1;
    while (mark < end && *mark >= '0' && *mark <= '9')
        mark++;
    uint128 exponent = 0, part;
    size_t decimals = (size_t)(mark - point - 1);
    if (mark == end
            ? decimals == 0 || decimals == 3
            : (*mark | 0x20) != 'e' ||
                  !parse_digits(text_between(mark + 1 + (mark + 1 < end && mark[1] == '+'), end),
                                10, &exponent))
        return false;
    if (exponent > decimals || (size_t)(point - text.bytes) + exponent > DBL_DIG ||
        !parse_digits(text_between(text.bytes, point), 10, &part))
        return false;
    for (size_t i = 1; i <= decimals; i++)
        if (i <= exponent)
            part = 10 * part + (unsigned)(point[i] - '0');
        else if (point[i] != '0')
            return false;
    *value = part;
    return true;
}

static bool parse_integer(struct resp_string text, struct point *point)
{
    bool minus = *text.bytes == '-';
    if (minus || *text.bytes == '+')
        text = text_between(text.bytes + 1, text.bytes + text.size);
    if (!parse_digits(text, 10, &point->value) && !parse_whole_float(text, &point->value))
        return false;
    point->negative = minus && point->value;
    if (point->negative)
        point->value = -point->value;
    return !point->negative || point->value >> 127;
}

/* Some lists pad each number of an IPv4 address to three digits, which inet_pton refuses. They are
 * decimal. A longer one, such as 0177, can only be meant as octal, and stays to be refused. */
static void drop_padding(char *address)
{
    char *colon = strrchr(address, ':'), *to = colon ? colon + 1 : address;
    for (const char *at = to; *at;) {
        size_t digits = strcspn(at, ".");
        for (; digits > 1 && digits <= 3 && *at == '0'; digits--)
            at++;
        size_t size = digits + (at[digits] == '.');
        to = (char *)memmove(to, at, size) + size;
        at += size;
    }
    *to = '\0';
}

static bool read_address(const char *string, unsigned char bytes[16])
{
    return strchr(string, ':') ? inet_pton(AF_INET6, string, bytes) == 1
                               : inet_pton(AF_INET, string, bytes + 12) == 1;
}

static bool parse_address(struct resp_string text, struct point *point)
{
    char string[INET6_ADDRSTRLEN];
    unsigned char bytes[16] = {[10] = 0xff, 0xff};
    if (text.size >= sizeof string || memchr(text.bytes, 0, text.size))
        return false;
    *(char *)mempcpy(string, text.bytes, text.size) = 0;
    if (!read_address(string, bytes)) {
        drop_padding(string);
        if (!read_address(string, bytes))
            return false;
    }
    uint64_t halves[2];
    memcpy(halves, bytes, sizeof halves);
    *point =
        (struct point){(uint128)be64toh(halves[0]) << 64 | be64toh(halves[1]), .address = true};
    return true;
}

bool point_parse(struct resp_string text, bool hex, struct point *point)
{
    TEXT_SCRATCH(scratch);
    *point = (struct point){0};
    text = text_trim(text);
    if (!text.size)
        return false;
    if (hex)
        return parse_digits(text_hex(text, &scratch), 16, &point->value);
    return parse_integer(text, point) || parse_address(text, point);
}

static bool parse_network(struct resp_string address, struct resp_string prefix,
                          struct point *first, struct point *last)
{
    unsigned width = memchr(address.bytes, ':', address.size) ? 128 : 32;
    uint128 length;
    if (!parse_address(address, first) || !parse_digits(prefix, 10, &length) || length > width)
        return false;
    unsigned host_bits = width - (unsigned)length;
    uint128 hosts = host_bits ? ~(uint128)0 >> (128 - host_bits) : 0;
    *last = (struct point){first->value | hosts, .address = true};
    return (first->value & hosts) == 0;
}

bool point_parse_span(struct resp_string text, bool hex, struct point *first, struct point *last)
{
    text = text_trim(text);
    if (!text.size)
        return false;
    const char *start = text.bytes, *end = start + text.size;
    const char *slash = memchr(start, '/', text.size);
    if (slash)
        return parse_network(text_between(start, slash), text_between(slash + 1, end), first, last);

    const char *dots = memmem(start, text.size, "..", 2);
    const char *dash = memchr(start + 1, '-', text.size - 1);
    /* Several dashes in hex are the punctuation of one number, as in a MAC address. */
    if (hex && dash != memrchr(start, '-', text.size))
        dash = memmem(start, text.size, " -", 2);
    const char *joint = dots ? dots : dash;
    return point_parse(text_between(start, joint ? joint : end), hex, first) &&
           point_parse(text_between(joint ? joint + (dots ? 2 : 1) : start, end), hex, last);
}
