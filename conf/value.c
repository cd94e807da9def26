#include "conf/value.h"

#include "conf/pins.h"
#include "conf/suggest.h"
#include "conf/syntax.h"
#include "conf/variables.h"

#include <ctype.h>
#include <inttypes.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum { LONGEST_TIME = 365 * 86400 };

static const char DIGITS[] = "0123456789";
static const char OFF[] = "off|none|no|never|unlimited";

struct unit {
    const char *spellings;
    double factor;
};

static const struct unit TIME_UNITS[] = {
    {"|s|sec|secs|second|seconds", 1},
    {"us", 1e-6},
    {"ms|msec", 1e-3},
    {"m|min|mins|minute|minutes", 60},
    {"h|hr|hour|hours", 3600},
    {"d|day|days", 86400},
    {0},
};

static const struct unit SIZE_UNITS[] = {
    {"|b|bytes", 1},      {"k|kb|kib", 0x1p10}, {"m|mb|mib", 0x1p20},
    {"g|gb|gib", 0x1p30}, {"t|tb|tib", 0x1p40}, {0},
};

static bool is_one_of(const char *word, const char *spellings)
{
    for (;; spellings++) {
        size_t size = strcspn(spellings, "|");
        if (strlen(word) == size && strncasecmp(word, spellings, size) == 0)
            return true;
        spellings += size;
        if (!*spellings)
            return false;
    }
}

static bool fail_empty(const struct value_source *source)
{
    return store_error(source->conf, source->entry->line, "\"%s\" has no value",
                       source->entry->key);
}

static char *read_text(const struct value_source *source)
{
    char *text = syntax_text(source->conf, source->entry);
    return text && (*text || fail_empty(source)) ? text : NULL;
}

static bool refuse(const struct value_source *source, const char *text, const char *expected)
{
    return store_error(source->conf, source->entry->line, "\"%s\" must be %s, not \"%s\"",
                       source->entry->key, expected, text);
}

/* Leaves ".." alone, since what it means depends on symbolic links. */
static char *absolute(struct conf *conf, const char *path)
{
    char *whole = store_printf(conf, "%s/%s", *path == '/' ? "" : conf->folder, path), *out = whole;
    for (const char *at = whole; *at; at++)
        if (*at == '/' && at[1] == '.' && at[2] == '/')
            at++;
        else if (*at != '/' || at[1] != '/')
            *out++ = *at;
    *out = 0;
    return whole;
}

bool value_text(const struct value_source *source, void *field)
{
    return (*(char **)field = read_text(source)) != NULL;
}

bool value_path(const struct value_source *source, void *field)
{
    char **path = field;
    if (!value_text(source, path))
        return false;
    *path = pins_follow(source->conf, absolute(source->conf, *path));
    return true;
}

static bool is_network_address(const char *text)
{
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    return strstr(text, "://") || (!strchr(text, '/') && *port && !port[strspn(port, DIGITS)]);
}

bool value_socket(const struct value_source *source, void *field)
{
    const size_t most = sizeof((struct sockaddr_un){0}).sun_path - 1;
    char *text = read_text(source);
    if (!text)
        return false;
    if (is_network_address(text) || strncmp(text, "unix:", 5) == 0 || strchr("@;#", *text) ||
        text[strlen(text) - 1] == '/')
        return refuse(source, text, "the path of a Unix socket");
    char *path = absolute(source->conf, text);
    if (strlen(path) > most)
        return store_error(source->conf, source->entry->line,
                           "the socket path %s is too long: %zu bytes, and Linux allows %zu", path,
                           strlen(path), most);
    *(char **)field = path;
    return true;
}

bool value_listener(const struct value_source *source, void *field)
{
    char *text = read_text(source);
    if (!text || !is_network_address(text))
        return text && value_socket(source, field);
    const char *colon = strrchr(text, ':');
    unsigned long port = colon ? strtoul(colon + 1, NULL, 10) : 0;
    if (port < 1 || port > 65535 || strchr(text, '/') ||
        (*text == '[' ? colon[-1] != ']' : strchr(text, ':') != colon))
        return refuse(source, text,
                      "the path of a Unix socket, or for HTTP a host and a port, such as "
                      "127.0.0.1:8000 or [::1]:8000");
    *(char **)field = text;
    return true;
}

bool value_networks(const struct value_source *source, void *field)
{
    char **list = syntax_list(source->conf, source->entry, ", \t");
    struct conf_networks networks = {0};
    for (char **item = list; item && *item; item++) {
        struct conf_network network = {0};
        if (is_one_of(*item, "none"))
            continue;
        if (!is_one_of(*item, "all|*") && !conf_read_network(*item, &network))
            return refuse(source, *item,
                          "addresses or networks, such as 10.0.0.0/8; or all, or none");
        networks.list = store_extend(source->conf, networks.list, networks.count, sizeof network);
        networks.list[networks.count++] = network;
    }
    *(struct conf_networks *)field = networks;
    return list && (*list || fail_empty(source));
}

bool value_encoding(const struct value_source *source, void *field)
{
    char **name = field;
    /* A suffix such as //IGNORE would have iconv drop text. */
    return value_text(source, name) &&
           (!strchr(*name, '/') || refuse(source, *name, "a name such as windows-1252"));
}

static bool keep_list(const struct value_source *source, char **list, void *field)
{
    if (!list || (!list[0] && !fail_empty(source)))
        return false;
    for (char **item = list; *item; item++)
        if (!**item)
            return store_error(source->conf, source->entry->line, "item %td of \"%s\" is empty",
                               item - list + 1, source->entry->key);
    *(char ***)field = list;
    return true;
}

bool value_columns(const struct value_source *source, void *field)
{
    return keep_list(source, syntax_list(source->conf, source->entry, ","), field);
}

bool value_patterns(const struct value_source *source, void *field)
{
    char **list = syntax_list(source->conf, source->entry, ", \t");
    if (list && list[0] && !list[1] && is_one_of(list[0], "all"))
        return true;
    return keep_list(source, list, field);
}

bool value_paths(const struct value_source *source, void *field)
{
    if (!value_columns(source, field))
        return false;
    for (char **path = *(char ***)field; *path; path++)
        *path = pins_follow(source->conf, absolute(source->conf, *path));
    return true;
}

bool value_system_calls(const struct value_source *source, void *field)
{
    char **list = syntax_list(source->conf, source->entry, ", \t");
    for (char **call = list; call && *call; call++)
        if (seccomp_syscall_resolve_name(*call) == __NR_SCMP_ERROR)
            return refuse(source, *call, "names of system calls, such as sched_getaffinity");
    return keep_list(source, list, field);
}

bool value_urls(const struct value_source *source, void *field)
{
    char **list = syntax_list(source->conf, source->entry, ", \t");
    for (char **url = list; url && *url; url++)
        if (**url != '/' && strncasecmp(*url, "http://", 7) != 0 &&
            strncasecmp(*url, "https://", 8) != 0)
            return refuse(source, *url, "a path or a URL, such as https://example.org/");
    return keep_list(source, list, field);
}

bool value_prefix(const struct value_source *source, void *field)
{
    char **prefix = field;
    if (!value_text(source, prefix))
        return false;
    if (**prefix != '/')
        return refuse(source, *prefix, "a path that begins with a slash, such as /shop");
    for (char *end = strchr(*prefix, '\0'); end > *prefix && end[-1] == '/';)
        *--end = '\0';
    return true;
}

bool value_command(const struct value_source *source, void *field)
{
    struct conf *conf = source->conf;
    const struct conf_entry *entry = source->entry;
    char **words = syntax_words(conf, entry, " \t");
    /* Quotes around everything hold either a program's path, or the value as any value may be. */
    if (words && words[0] && !words[1] && strchr("\"'", *entry->raw)) {
        const char *path = variables_expand(conf, entry, words[0]);
        if (!path)
            return false;
        if (access(absolute(conf, path), F_OK) != 0)
            words =
                syntax_words(conf, &(struct conf_entry){entry->key, words[0], entry->line}, " \t");
    }
    if (!words || !variables_expand_all(conf, entry, words))
        return false;
    if (!words[0] || !*words[0])
        return fail_empty(source);
    if (strchr(words[0], '/'))
        words[0] = pins_follow(conf, absolute(conf, words[0]));
    *(char ***)field = words;
    return true;
}

bool value_environment(const struct value_source *source, void *field)
{
    char **list = syntax_words(source->conf, source->entry, ", \t");
    for (char **item = list; item && *item; item++) {
        size_t size = variables_name_size(*item);
        if (!size || (*item)[size] != '=')
            return refuse(source, *item,
                          "items such as NAME=value, with quotes around a comma or a space");
        const char *name = store_copy(source->conf, *item, size);
        if (is_one_of(name, "BROOD_HEAP|BROOD_INI|BROOD_FOLDER|BROOD_FILES|BROOD_PRELOAD"))
            return store_error(source->conf, source->entry->line, "brood sets %s itself", name);
        for (char **other = list; other < item; other++)
            if (strncmp(*other, *item, size + 1) == 0)
                return store_error(source->conf, source->entry->line, "\"%s\" sets %s twice",
                                   source->entry->key, name);
    }
    return keep_list(source, variables_expand_all(source->conf, source->entry, list), field);
}

static char *show_number(struct conf *conf, uint64_t number, bool as_size)
{
    const char *unit = " KMGT";
    for (; as_size && number && number % 1024 == 0 && unit[1]; unit++)
        number /= 1024;
    return store_printf(conf, "%" PRIu64 "%.*s", number, *unit != ' ', unit);
}

static bool keep_number(const struct value_source *source, const char *text, uint64_t number,
                        uint64_t *field)
{
    uint64_t most = source->setting->most ? source->setting->most : 1ULL << 60;
    bool low = number < source->setting->least && (number || !source->setting->zero_is_off);
    if (low || number > most) {
        char *bound = show_number(source->conf, low ? source->setting->least : most,
                                  source->setting->read == value_size);
        return refuse(source, text,
                      store_printf(source->conf, "at %s %s", low ? "least" : "most", bound));
    }
    *field = number;
    return true;
}

bool value_count(const struct value_source *source, void *field)
{
    const char *text = read_text(source);
    if (!text)
        return false;
    if (text[strspn(text, DIGITS)] && !(source->setting->zero_is_off && is_one_of(text, OFF)))
        return refuse(source, text, "a whole number in plain digits");
    return keep_number(source, text, strtoull(text, NULL, 10), field);
}

bool value_unsigned(const struct value_source *source, void *field)
{
    uint64_t number = 0;
    bool good = value_count(source, &number);
    *(unsigned *)field = (unsigned)number;
    return good;
}

/* Negative for text that is no amount. strtod would also take "nan", "1e9" and "0x10". */
static double read_amount(const struct setting *setting, const char *text, const struct unit *units)
{
    if (setting->zero_is_off && is_one_of(text, OFF))
        return 0;
    double digits = 0, scale = 1;
    const char *at = text, *point = NULL;
    for (; isdigit((unsigned char)*at) || (*at == '.' && !point); at++)
        if (*at == '.') {
            point = at;
        } else {
            digits = digits * 10 + (*at - '0');
            scale *= point ? 10 : 1;
        }
    if (at - text == (point != NULL) || at - text > 30)
        return -1;
    for (at += strspn(at, " \t"); units->spellings; units++)
        if (is_one_of(at, units->spellings))
            return digits * units->factor / scale;
    return -1;
}

bool value_size(const struct value_source *source, void *field)
{
    const char *text = read_text(source);
    if (!text)
        return false;
    double size = read_amount(source->setting, text, SIZE_UNITS);
    if (size < 0 || (size > 0 && size < 1))
        return refuse(source, text, "a size such as 512K, 64M or 2G");
    return keep_number(source, text, size < 0x1p63 ? (uint64_t)size : UINT64_MAX, field);
}

double conf_read_duration(const char *text)
{
    double seconds = read_amount(&(struct setting){0}, text, TIME_UNITS);
    return seconds > LONGEST_TIME ? -1 : seconds;
}

bool value_duration(const struct value_source *source, void *field)
{
    const char *text = read_text(source);
    if (!text)
        return false;
    double seconds = read_amount(source->setting, text, TIME_UNITS);
    if (seconds < 0)
        return refuse(source, text, "a time such as 250ms, 30s, 5m or 1h");
    if (seconds > LONGEST_TIME)
        return refuse(source, text, "at most 365d");
    *(double *)field = seconds;
    return true;
}

bool value_mode(const struct value_source *source, void *field)
{
    const char *text = read_text(source);
    if (!text)
        return false;
    unsigned long mode = strtoul(text, NULL, 8);
    if (text[strspn(text, "01234567")] || strlen(text) < 3 || mode > 0777)
        return refuse(source, text, "an octal mode such as 0660");
    *(unsigned *)field = (unsigned)mode;
    return true;
}

bool value_choice(const struct value_source *source, void *field)
{
    const char *text = read_text(source), *names = "";
    if (!text)
        return false;
    struct suggestion suggestion = {.word = text};
    for (unsigned i = 0; source->setting->choices[i]; i++) {
        const char *spellings = source->setting->choices[i];
        if (is_one_of(text, spellings)) {
            *(unsigned *)field = i;
            return true;
        }
        char *name = store_copy(source->conf, spellings, strcspn(spellings, "|"));
        const char *joint = source->setting->choices[i + 1] ? ", " : " or ";
        names = store_printf(source->conf, "%s%s%s", names, i ? joint : "", name);
        suggest_offer(&suggestion, name);
    }
    if (!suggestion.best)
        return refuse(source, text, names);
    return store_error(source->conf, source->entry->line,
                       "\"%s\" must be %s, not \"%s\"; did you mean \"%s\"?", source->entry->key,
                       names, text, suggestion.best);
}

bool value_switch(const struct value_source *source, void *field)
{
    static const char *const CHOICES[] = {VALUE_YES, VALUE_NO, NULL};
    static const struct setting SWITCH = {.choices = CHOICES};
    unsigned choice = 1;
    bool good = value_choice(&(struct value_source){source->conf, &SWITCH, source->entry}, &choice);
    *(bool *)field = choice == 0;
    return good;
}

bool value_separator(const struct value_source *source, void *field)
{
    static const char *const NAMES[] = {"comma", "semicolon", "tab|\\t", "pipe", "space"};
    const char *text = read_text(source);
    if (!text)
        return false;
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (is_one_of(text, NAMES[i]))
            text = store_copy(source->conf, &",;\t| "[i], 1);
    if (text[1] || *text == '"' || isalnum((unsigned char)*text))
        return refuse(source, text,
                      "one punctuation mark, or comma, semicolon, tab, pipe or space");
    *(char *)field = *text;
    return true;
}
