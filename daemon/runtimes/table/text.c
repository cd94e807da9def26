#include "daemon/runtimes/table/text.h"

#include <limits.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#define XXH_INLINE_ALL
#include <stdlib.h>
#include <sys/random.h>
#include <xxhash.h>

enum { MAX_SHOWN = 80 };

static locale_t unicode;
static unsigned char secret[XXH3_SECRET_DEFAULT_SIZE];

int text_shown_size(struct resp_string text)
{
    if (text.size <= MAX_SHOWN)
        return (int)text.size;
    int size = MAX_SHOWN;
    while (size > 0 && (text.bytes[size] & 0xc0) == 0x80)
        size--;
    return size;
}

/* The size of the white space character that `text` begins or ends with, or 0. */
static inline size_t space_at(struct resp_string text, bool end)
{
    static const struct resp_string WIDE[] = {
        {"\u00a0", 2}, {"\u200b", 3}, {"\u202f", 3}, {"\u3000", 3}, {"\ufeff", 3}};
    if (!text.size)
        return 0;
    unsigned char byte = (unsigned char)text.bytes[end ? text.size - 1 : 0];
    if (byte < 0x80)
        return byte == ' ' || (byte >= '\t' && byte <= '\r');
    for (const struct resp_string *wide = WIDE; wide < WIDE + sizeof WIDE / sizeof *WIDE; wide++)
        if (text.size >= wide->size &&
            memcmp(text.bytes + (end ? text.size - wide->size : 0), wide->bytes, wide->size) == 0)
            return wide->size;
    return 0;
}

struct resp_string text_trim_slowly(struct resp_string text)
{
    for (size_t size; (size = space_at(text, false)); text.size -= size)
        text.bytes += size;
    for (size_t size; (size = space_at(text, true));)
        text.size -= size;
    return text;
}

static char *reserve(struct text_scratch *scratch, size_t size)
{
    if (size <= sizeof scratch->small)
        return scratch->small;
    return scratch->large = buffer_must(realloc(scratch->large, size));
}

/* Folds the character at *at into `out`, and returns the end of what it wrote. */
static char *fold_wide(const char **at, const char *end, char *out)
{
    locale_t before = uselocale(unicode);
    wchar_t wide;
    size_t size = mbrtowc(&wide, *at, (size_t)(end - *at), &(mbstate_t){0});
    /* By way of upper case, so that letters with two lower forms meet. */
    size_t folded = size <= MB_LEN_MAX
                        ? wcrtomb(out, (wchar_t)towlower(towupper((wint_t)wide)), &(mbstate_t){0})
                        : (size_t)-1;
    uselocale(before);
    if (folded == (size_t)-1) {
        *out = **at;
        size = folded = 1;
    }
    *at += size;
    return out + folded;
}

struct resp_string text_fold(struct resp_string text, struct text_scratch *scratch)
{
    text = text_trim(text);
    char *start = reserve(scratch, 2 * text.size + MB_LEN_MAX), *out = start;
    for (const char *at = text.bytes, *end = at + text.size; at < end;)
        if (*at & 0x80 && unicode) {
            out = fold_wide(&at, end, out);
        } else {
            *out++ = (char)(*at >= 'A' && *at <= 'Z' ? *at + 'a' - 'A' : *at);
            at++;
        }
    return text_between(start, out);
}

bool text_learn_cases(struct resp_string sample)
{
    for (size_t i = 0; i < sample.size && !unicode; i++)
        if (sample.bytes[i] & 0x80) {
            unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
            if (!unicode)
                return false;
            /* Its first use sets up a converter, which no worker should have to write. */
            TEXT_SCRATCH(scratch);
            text_fold(sample, &scratch);
        }
    return true;
}

struct resp_string text_hex(struct resp_string text, struct text_scratch *scratch)
{
    text = text_trim(text);
    bool prefixed = text.size > 2 && (strncasecmp(text.bytes, "0x", 2) == 0 ||
                                      strncasecmp(text.bytes, "U+", 2) == 0);
    char *start = reserve(scratch, text.size), *out = start;
    for (size_t i = prefixed ? 2 : 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.bytes[i], lower = byte | 0x20;
        if ((byte >= '0' && byte <= '9') || (lower >= 'a' && lower <= 'f'))
            *out++ = (char)lower;
        else if (byte >= 0x80 || (lower >= 'g' && lower <= 'z'))
            return (struct resp_string){0};
    }
    return text_between(start, out);
}

uint64_t text_hash(struct resp_string text)
{
    return XXH3_64bits_withSecret(text.bytes, text.size, secret, sizeof secret);
}

void text_seed_hash(void)
{
    static bool seeded;
    if (!seeded && getentropy(secret, sizeof secret) < 0)
        abort();
    seeded = true;
}
