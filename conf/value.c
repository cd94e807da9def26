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

static bool fail_empty(struct conf *conf, const struct conf_entry *entry)
{
    return store_error(conf, entry->line, "\"%s\" has no value", entry->key);
}

static char *read_text(struct conf *conf, const struct conf_entry *entry)
{
    char *text = syntax_text(conf, entry);
    return text && (*text || fail_empty(conf, entry)) ? text : NULL;
}

static bool refuse(struct conf *conf, const struct conf_entry *entry, const char *text,
                   const char *expected)
{
    return store_error(conf, entry->line, "\"%s\" must be %s, not \"%s\"", entry->key, expected,
                       text);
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

bool value_text(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                void *field)
{
    (void)setting;
    return (*(char **)field = read_text(conf, entry)) != NULL;
}

bool value_path(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                void *field)
{
    char **path = field;
    if (!value_text(conf, setting, entry, path))
        return false;
    *path = pins_follow(conf, absolute(conf, *path));
    return true;
}

static bool is_network_address(const char *text)
{
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    return strstr(text, "://") || (!strchr(text, '/') && *port && !port[strspn(port, DIGITS)]);
}

bool value_socket(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                  void *field)
{
    (void)setting;
    const size_t most = sizeof((struct sockaddr_un){0}).sun_path - 1;
    char *text = read_text(conf, entry);
    if (!text)
        return false;
    if (is_network_address(text) || strncmp(text, "unix:", 5) == 0 || strchr("@;#", *text) ||
        text[strlen(text) - 1] == '/')
        return refuse(conf, entry, text, "the path of a Unix socket");
    char *path = absolute(conf, text);
    if (strlen(path) > most)
        return store_error(conf, entry->line,
                           "the socket path %s is too long: %zu bytes, and Linux allows %zu", path,
                           strlen(path), most);
    *(char **)field = path;
    return true;
}

bool value_listener(struct conf *conf, const struct setting *setting,
                    const struct conf_entry *entry, void *field)
{
    char *text = read_text(conf, entry);
    if (!text || !is_network_address(text))
        return text && value_socket(conf, setting, entry, field);
    const char *colon = strrchr(text, ':');
    unsigned long port = colon ? strtoul(colon + 1, NULL, 10) : 0;
    if (port < 1 || port > 65535 || strchr(text, '/') ||
        (*text == '[' ? colon[-1] != ']' : strchr(text, ':') != colon))
        return refuse(conf, entry, text,
                      "the path of a Unix socket, or for HTTP a host and a port, such as "
                      "127.0.0.1:8000 or [::1]:8000");
    *(char **)field = text;
    return true;
}

bool value_networks(struct conf *conf, const struct setting *setting,
                    const struct conf_entry *entry, void *field)
{
    (void)setting;
    char **list = syntax_list(conf, entry, ", \t");
    struct conf_networks networks = {0};
    for (char **item = list; item && *item; item++) {
        struct conf_network network = {0};
        if (is_one_of(*item, "none"))
            continue;
        if (!is_one_of(*item, "all|*") && !conf_read_network(*item, &network))
            return refuse(conf, entry, *item,
                          "addresses or networks, such as 10.0.0.0/8; or all, or none");
        networks.list = store_extend(conf, networks.list, networks.count, sizeof network);
        networks.list[networks.count++] = network;
    }
    *(struct conf_networks *)field = networks;
    return list && (*list || fail_empty(conf, entry));
}

bool value_encoding(struct conf *conf, const struct setting *setting,
                    const struct conf_entry *entry, void *field)
{
    char **name = field;
    /* A suffix such as //IGNORE would have iconv drop text. */
    return value_text(conf, setting, entry, name) &&
           (!strchr(*name, '/') || refuse(conf, entry, *name, "a name such as windows-1252"));
}

static bool keep_list(struct conf *conf, const struct conf_entry *entry, char **list, void *field)
{
    if (!list || (!list[0] && !fail_empty(conf, entry)))
        return false;
    for (char **item = list; *item; item++)
        if (!**item)
            return store_error(conf, entry->line, "item %td of \"%s\" is empty", item - list + 1,
                               entry->key);
    *(char ***)field = list;
    return true;
}

bool value_columns(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                   void *field)
{
    (void)setting;
    return keep_list(conf, entry, syntax_list(conf, entry, ","), field);
}

bool value_patterns(struct conf *conf, const struct setting *setting,
                    const struct conf_entry *entry, void *field)
{
    (void)setting;
    char **list = syntax_list(conf, entry, ", \t");
    if (list && list[0] && !list[1] && is_one_of(list[0], "all"))
        return true;
    return keep_list(conf, entry, list, field);
}

bool value_paths(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                 void *field)
{
    if (!value_columns(conf, setting, entry, field))
        return false;
    for (char **path = *(char ***)field; *path; path++)
        *path = pins_follow(conf, absolute(conf, *path));
    return true;
}

bool value_system_calls(struct conf *conf, const struct setting *setting,
                        const struct conf_entry *entry, void *field)
{
    (void)setting;
    char **list = syntax_list(conf, entry, ", \t");
    for (char **call = list; call && *call; call++)
        if (seccomp_syscall_resolve_name(*call) == __NR_SCMP_ERROR)
            return refuse(conf, entry, *call, "names of system calls, such as sched_getaffinity");
    return keep_list(conf, entry, list, field);
}

bool value_urls(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                void *field)
{
    (void)setting;
    char **list = syntax_list(conf, entry, ", \t");
    for (char **url = list; url && *url; url++)
        if (**url != '/' && strncasecmp(*url, "http://", 7) != 0 &&
            strncasecmp(*url, "https://", 8) != 0)
            return refuse(conf, entry, *url, "a path or a URL, such as https://example.org/");
    return keep_list(conf, entry, list, field);
}

bool value_prefix(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                  void *field)
{
    char **prefix = field;
    if (!value_text(conf, setting, entry, prefix))
        return false;
    if (**prefix != '/')
        return refuse(conf, entry, *prefix, "a path that begins with a slash, such as /shop");
    for (char *end = strchr(*prefix, '\0'); end > *prefix && end[-1] == '/';)
        *--end = '\0';
    return true;
}

bool value_command(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                   void *field)
{
    (void)setting;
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
        return fail_empty(conf, entry);
    if (strchr(words[0], '/'))
        words[0] = pins_follow(conf, absolute(conf, words[0]));
    *(char ***)field = words;
    return true;
}

bool value_environment(struct conf *conf, const struct setting *setting,
                       const struct conf_entry *entry, void *field)
{
    (void)setting;
    char **list = syntax_words(conf, entry, ", \t");
    for (char **item = list; item && *item; item++) {
        size_t size = variables_name_size(*item);
        if (!size || (*item)[size] != '=')
            return refuse(conf, entry, *item,
                          "items such as NAME=value, with quotes around a comma or a space");
        const char *name = store_copy(conf, *item, size);
        if (is_one_of(name, "BROOD_HEAP|BROOD_INI|BROOD_FOLDER|BROOD_FILES|BROOD_PRELOAD"))
            return store_error(conf, entry->line, "brood sets %s itself", name);
        for (char **other = list; other < item; other++)
            if (strncmp(*other, *item, size + 1) == 0)
                return store_error(conf, entry->line, "\"%s\" sets %s twice", entry->key, name);
    }
    return keep_list(conf, entry, variables_expand_all(conf, entry, list), field);
}

static char *show_number(struct conf *conf, uint64_t number, bool as_size)
{
    const char *unit = " KMGT";
    for (; as_size && number && number % 1024 == 0 && unit[1]; unit++)
        number /= 1024;
    return store_printf(conf, "%" PRIu64 "%.*s", number, *unit != ' ', unit);
}

static bool keep_number(struct conf *conf, const struct setting *setting,
                        const struct conf_entry *entry, const char *text, uint64_t number,
                        uint64_t *field)
{
    uint64_t most = setting->most ? setting->most : 1ULL << 60;
    bool low = number < setting->least && (number || !setting->zero_is_off);
    if (low || number > most) {
        char *bound = show_number(conf, low ? setting->least : most, setting->read == value_size);
        return refuse(conf, entry, text,
                      store_printf(conf, "at %s %s", low ? "least" : "most", bound));
    }
    *field = number;
    return true;
}

bool value_count(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                 void *field)
{
    const char *text = read_text(conf, entry);
    if (!text)
        return false;
    if (text[strspn(text, DIGITS)] && !(setting->zero_is_off && is_one_of(text, OFF)))
        return refuse(conf, entry, text, "a whole number in plain digits");
    return keep_number(conf, setting, entry, text, strtoull(text, NULL, 10), field);
}

bool value_unsigned(struct conf *conf, const struct setting *setting,
                    const struct conf_entry *entry, void *field)
{
    uint64_t number = 0;
    bool good = value_count(conf, setting, entry, &number);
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

bool value_size(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                void *field)
{
    const char *text = read_text(conf, entry);
    if (!text)
        return false;
    double size = read_amount(setting, text, SIZE_UNITS);
    if (size < 0 || (size > 0 && size < 1))
        return refuse(conf, entry, text, "a size such as 512K, 64M or 2G");
    return keep_number(conf, setting, entry, text, size < 0x1p63 ? (uint64_t)size : UINT64_MAX,
                       field);
}

double conf_read_duration(const char *text)
{
    double seconds = read_amount(&(struct setting){0}, text, TIME_UNITS);
    return seconds > LONGEST_TIME ? -1 : seconds;
}

bool value_duration(struct conf *conf, const struct setting *setting,
                    const struct conf_entry *entry, void *field)
{
    const char *text = read_text(conf, entry);
    if (!text)
        return false;
    double seconds = read_amount(setting, text, TIME_UNITS);
    if (seconds < 0)
        return refuse(conf, entry, text, "a time such as 250ms, 30s, 5m or 1h");
    if (seconds > LONGEST_TIME)
        return refuse(conf, entry, text, "at most 365d");
    *(double *)field = seconds;
    return true;
}

bool value_mode(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                void *field)
{
    (void)setting;
    const char *text = read_text(conf, entry);
    if (!text)
        return false;
    unsigned long mode = strtoul(text, NULL, 8);
    if (text[strspn(text, "01234567")] || strlen(text) < 3 || mode > 0777)
        return refuse(conf, entry, text, "an octal mode such as 0660");
    *(unsigned *)field = (unsigned)mode;
    return true;
}

bool value_choice(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                  void *field)
{
    const char *text = read_text(conf, entry), *names = "";
    if (!text)
        return false;
    struct suggestion suggestion = {.word = text};
    for (unsigned i = 0; setting->choices[i]; i++) {
        const char *spellings = setting->choices[i];
        if (is_one_of(text, spellings)) {
            *(unsigned *)field = i;
            return true;
        }
        char *name = store_copy(conf, spellings, strcspn(spellings, "|"));
        const char *joint = setting->choices[i + 1] ? ", " : " or ";
        names = store_printf(conf, "%s%s%s", names, i ? joint : "", name);
        suggest_offer(&suggestion, name);
    }
    if (!suggestion.best)
        return refuse(conf, entry, text, names);
    return store_error(conf, entry->line, "\"%s\" must be %s, not \"%s\"; did you mean \"%s\"?",
                       entry->key, names, text, suggestion.best);
}

bool value_switch(struct conf *conf, const struct setting *setting, const struct conf_entry *entry,
                  void *field)
{
    (void)setting;
    static const char *const CHOICES[] = {VALUE_YES, VALUE_NO, NULL};
    unsigned choice = 1;
    bool good = value_choice(conf, &(struct setting){.choices = CHOICES}, entry, &choice);
    *(bool *)field = choice == 0;
    return good;
}

bool value_separator(struct conf *conf, const struct setting *setting,
                     const struct conf_entry *entry, void *field)
{
    (void)setting;
    static const char *const NAMES[] = {"comma", "semicolon", "tab|\\t", "pipe", "space"};
    const char *text = read_text(conf, entry);
    if (!text)
        return false;
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (is_one_of(text, NAMES[i]))
            text = store_copy(conf, &",;\t| "[i], 1);
    if (text[1] || *text == '"' || isalnum((unsigned char)*text))
        return refuse(conf, entry, text,
                      "one punctuation mark, or comma, semicolon, tab, pipe or space");
    *(char *)field = *text;
    return true;
}
