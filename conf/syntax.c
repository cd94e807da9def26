#include "conf/syntax.h"

#include "conf/variables.h"

#include <ctype.h>
#include <iconv.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LINE = 65536, MAX_KEY = 192, MAX_SECTIONS = 4096, MAX_ENTRIES = 1024 };

static const char BLANKS[] = " \t", SPACES[] = " \t\f\v";

struct reader {
    struct conf *conf;
    const char *at;
    unsigned line;
    struct conf_section *section; /* NULL before the first header and after a bad one */
    bool seen_header;
    char *text;        /* the line, in MAX_LINE + 1 bytes */
    const char *value; /* within it, until inih has reported the key */
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

static size_t size_without_spaces(const char *text, size_t size)
{
    while (size && strchr(SPACES, text[size - 1]))
        size--;
    return size;
}

static char *copy_trimmed(struct conf *conf, const char *start, const char *end)
{
    while (start < end && isblank((unsigned char)*start))
        start++;
    while (start < end && isblank((unsigned char)end[-1]))
        end--;
    return store_copy(conf, start, (size_t)(end - start));
}

static char *lower(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

static bool is_empty_or_comment(const char *text)
{
    return strchr(";#", *skip_blanks(text)) != NULL;
}

static bool is_utf8(struct conf *conf, char *text)
{
    size_t size = strlen(text), room = 4 * size;
    char *out = store_alloc(conf, room + 1);
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if (decoder == (iconv_t)-1)
        return false;
    iconv(decoder, &text, &size, &out, &room);
    iconv_close(decoder);
    return size == 0;
}

static bool check_text(struct conf *conf, unsigned line, char *text)
{
    for (const char *at = text; *at; at++)
        if (*at & 0x80)
            return is_utf8(conf, text) ||
                   store_error(conf, line, "this line is not UTF-8; save the file as UTF-8");
    return true;
}

/* inih neither reports a section without keys nor keeps a long name whole. */
static void read_header(struct reader *reader, const char *text)
{
    struct conf *conf = reader->conf;
    struct conf_store *store = conf->store;
    const char *end = strchr(text, ']');
    reader->seen_header = true;
    reader->section = NULL;
    if (!end || !is_empty_or_comment(end + 1)) {
        store_error(conf, reader->line, "%s",
                    end ? "text follows the section's header; put it on a line of its own"
                        : "the section's header lacks its \"]\"");
        return;
    }
    if (store->section_count == MAX_SECTIONS) {
        store_error(conf, reader->line, "more than %d sections", MAX_SECTIONS);
        return;
    }
    const char *colon = memchr(text, ':', (size_t)(end - text));
    struct conf_section section = {
        .kind = lower(copy_trimmed(conf, text + 1, colon ? colon : end)),
        .name = colon ? copy_trimmed(conf, colon + 1, end) : NULL,
        .line = reader->line,
    };
    section.title = colon ? store_printf(conf, "[%s:%s]", section.kind, section.name)
                          : store_printf(conf, "[%s]", section.kind);
    store->sections = store_extend(conf, store->sections, store->section_count, sizeof section);
    reader->section = &store->sections[store->section_count++];
    *reader->section = section;
}

/* Text pasted from a page brings no-break spaces, and joined files bring byte order marks. Before
 * the value's first quote, neither can be meant. */
static void blank_invisibles(char *text)
{
    for (; *text && *text != '"' && *text != '\''; text++)
        if (strncmp(text, "\u00a0", 2) == 0)
            memmove(text + 1, text + 2, strlen(text + 2) + 1), *text = ' ';
        else if (strncmp(text, "\ufeff", 3) == 0)
            memset(text, ' ', 3);
}

/* Copies the next line to reader->text. False at the end of the file. */
static bool read_line(struct reader *reader)
{
    if (!*reader->at)
        return false;
    const char *start = reader->at;
    size_t size = strcspn(start, "\r\n");
    const char *end = start + size, *feed = end + strspn(end, "\r");
    reader->at = *feed == '\n' ? feed + 1 : end + (*end != 0);
    reader->line++;

    if (size > MAX_LINE) {
        if (!is_empty_or_comment(start))
            store_error(reader->conf, reader->line, "the line is longer than %d bytes", MAX_LINE);
        size = 0;
    }
    memcpy(reader->text, start, size);
    reader->text[size] = 0;
    blank_invisibles(reader->text);
    return true;
}

static bool fail_line(struct reader *reader)
{
    return store_error(reader->conf, reader->line,
                       "expected \"key = value\", a [section], or a comment after ; or #");
}

/* Writes the line's key and the sign behind it, without the blanks that line values up. */
static void offer_key(struct reader *reader, const char *line, char *text, size_t room)
{
    const char *sign = line + strcspn(line, "=:");
    size_t size = size_without_spaces(line, (size_t)(sign - line));
    if (!*sign) {
        fail_line(reader);
    } else if (size > MAX_KEY) {
        store_error(reader->conf, reader->line, "the key is longer than %d bytes", MAX_KEY);
    } else {
        reader->value = sign + 1 + strspn(sign + 1, SPACES);
        snprintf(text, room, "%.*s%c", (int)size, line, *sign);
    }
}

/* Gives inih one line for each call, without its indentation and its value. As it is usually built,
 * inih cuts lines at 200 bytes, joins indented ones, and ends a value at a ; within quotes. */
static char *next_line(char *text, int room, void *context)
{
    struct reader *reader = context;
    if (reader->value)
        fail_line(reader);
    reader->value = NULL;
    if (!read_line(reader))
        return NULL;
    const char *first = reader->text + strspn(reader->text, SPACES);
    *text = 0;
    if (*first == '[') {
        read_header(reader, first);
        if (reader->section)
            check_text(reader->conf, reader->line, reader->section->title);
    } else if (!is_empty_or_comment(first)) {
        offer_key(reader, first, text, (size_t)room);
    }
    return text;
}

static bool add_entry(struct reader *reader, const char *name, const char *value)
{
    struct conf *conf = reader->conf;
    struct conf_section *section = reader->section;
    unsigned line = reader->line;
    char *key = lower(store_copy(conf, name, strlen(name)));
    if (!check_text(conf, line, key))
        return false;
    if (!*key)
        return fail_line(reader);
    if (!section)
        return reader->seen_header ||
               store_error(conf, line, "\"%s\" comes before the first [section]", key);
    for (size_t i = 0; i < section->entry_count; i++)
        if (strcmp(section->entries[i].key, key) == 0)
            return store_error(conf, line, "\"%s\" is set twice in %s; the first is on line %u",
                               key, section->title, section->entries[i].line);
    if (section->entry_count == MAX_ENTRIES)
        return store_error(conf, line, "more than %d keys in %s", MAX_ENTRIES, section->title);
    size_t size = size_without_spaces(value, strlen(value));
    struct conf_entry entry = {key, store_copy(conf, value, size), line};
    section->entries = store_extend(conf, section->entries, section->entry_count, sizeof entry);
    section->entries[section->entry_count++] = entry;
    return true;
}

static int on_entry(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    struct reader *reader = context;
    const char *whole = reader->value;
    if (!name || !value || !whole)
        return false;
    reader->value = NULL;
    return add_entry(reader, name, whole);
}

bool syntax_read(struct conf *conf)
{
    if (strlen(conf->text) != conf->text_size)
        return store_error(conf, 1, "the file has NUL bytes, as UTF-16 does; save it as UTF-8");
    struct reader reader = {
        .conf = conf, .at = conf->text, .text = store_alloc(conf, MAX_LINE + 1)};
    ini_parse_stream(next_line, &reader, on_entry, &reader);
    return true;
}

static bool ends_value(const struct conf_entry *entry, const char *at)
{
    return !*at ||
           ((*at == ';' || *at == '#') && at > entry->raw && isblank((unsigned char)at[-1]));
}

static void *fail_unclosed(struct conf *conf, const struct conf_entry *entry)
{
    store_error(conf, entry->line, "the value of \"%s\" has an unclosed quote", entry->key);
    return NULL;
}

/* Reads from *cursor to the next separator or the value's end. Quotes count only around all of
 * that, so an apostrophe within it is text. */
static char *read_item(struct conf *conf, const struct conf_entry *entry, const char **cursor,
                       const char *separators)
{
    const char *start = *cursor, *closing = NULL;
    if (*start == '"' || *start == '\'') {
        closing = strchr(start + 1, *start);
        if (!closing)
            return fail_unclosed(conf, entry);
    }
    const char *end = closing ? closing + 1 : start;
    while (!ends_value(entry, end) && !strchr(separators, *end))
        end += variables_reference_size(end) ?: 1;
    *cursor = end;
    char *item = closing && skip_blanks(closing + 1) >= end
                     ? store_copy(conf, start + 1, (size_t)(closing - start - 1))
                     : copy_trimmed(conf, start, end);
    return check_text(conf, entry->line, item) ? item : NULL;
}

char *syntax_text(struct conf *conf, const struct conf_entry *entry)
{
    const char *at = entry->raw;
    return variables_expand(conf, entry, read_item(conf, entry, &at, ""));
}

static char **append(struct conf *conf, char **list, size_t *count, char *item)
{
    list = store_extend(conf, list, *count, sizeof item);
    list[(*count)++] = item;
    return list;
}

static char **split_list(struct conf *conf, const struct conf_entry *entry, const char *separators)
{
    char **list = store_alloc(conf, sizeof *list);
    size_t count = 0;
    for (const char *at = entry->raw; !ends_value(entry, at); at = skip_blanks(at)) {
        char *item = read_item(conf, entry, &at, separators);
        if (!item)
            return NULL;
        list = append(conf, list, &count, item);
        at = skip_blanks(at);
        at += *at == ',';
    }
    return list;
}

char **syntax_list(struct conf *conf, const struct conf_entry *entry, const char *separators)
{
    char **list = split_list(conf, entry, separators);
    /* One pair of quotes may stand around the whole list. */
    if (list && list[0] && !list[1] && strpbrk(list[0], separators))
        list = split_list(conf, &(struct conf_entry){entry->key, list[0], entry->line}, separators);
    return variables_expand_all(conf, entry, list);
}

char **syntax_words(struct conf *conf, const struct conf_entry *entry, const char *separators)
{
    char **words = store_alloc(conf, sizeof *words);
    char *out = store_alloc(conf, strlen(entry->raw) + 1);
    size_t count = 0;
    for (const char *at = skip_blanks(entry->raw); !ends_value(entry, at);
         at += strspn(at, separators)) {
        words = append(conf, words, &count, out);
        char quote = 0;
        for (size_t size; *at && (quote || !strchr(separators, *at)); at++)
            if ((size = variables_reference_size(at)))
                out = mempcpy(out, at, size), at += size - 1;
            else if (*at == quote)
                quote = 0;
            else if (!quote && (*at == '"' || *at == '\''))
                quote = *at;
            else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
                *out++ = *++at;
            else
                *out++ = *at;
        out++;
        if (quote)
            return fail_unclosed(conf, entry);
        if (!check_text(conf, entry->line, words[count - 1]))
            return NULL;
    }
    return words;
}
