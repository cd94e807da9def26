/* Fills a struct conf from the sections of its file, by the table of settings. */
#include "conf/pins.h"
#include "conf/relations.h"
#include "conf/settings.h"
#include "conf/suggest.h"
#include "conf/syntax.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FILE = 1 << 20, MAX_NAME = 64 };

/* Adds an item for the section to one of conf's arrays, and gives its address. */
#define ADD(array, count)                                                      \
    ((array) = store_extend(conf, array, count, sizeof *(array)),              \
     (array)[count].name = section->name, (array)[count].line = section->line, \
     &(array)[(count)++])
#define ADD_TO_RUNTIME(kind, type, array, count) \
    case SECTION_##kind:                         \
        return ADD(conf->array, conf->count);

static void *add_item(struct conf *conf, enum section_id id, const struct conf_section *section)
{
    switch (id) {
        CONF_RUNTIMES(ADD_TO_RUNTIME)
    case SECTION_POOL:
        return ADD(conf->pools, conf->pool_count);
    default:
        return conf;
    }
}

static const struct setting *find_setting(enum section_id id, const char *key)
{
    for (const struct setting *setting = SECTION_KINDS[id].settings; setting->key; setting++)
        if (strcmp(setting->key, key) == 0)
            return setting;
    return NULL;
}

static void apply_presets(struct conf *conf, enum section_id id, char *item)
{
    for (const struct setting *setting = SECTION_KINDS[id].settings; setting->key; setting++) {
        struct conf_entry entry = {(char *)setting->key, (char *)setting->preset, 0};
        if (setting->preset)
            setting->read(&(struct value_source){conf, setting, &entry}, item + setting->offset);
    }
}

static const char *did_you_mean(struct conf *conf, const struct suggestion *suggestion)
{
    return suggestion->best ? store_printf(conf, "; did you mean \"%s\"?", suggestion->best) : "";
}

static void report_unknown_key(struct conf *conf, enum section_id id,
                               const struct conf_section *section, const struct conf_entry *entry)
{
    struct suggestion suggestion = {.word = entry->key};
    for (const struct setting *setting = SECTION_KINDS[id].settings; setting->key; setting++)
        suggest_offer(&suggestion, setting->key);
    const char *mend = did_you_mean(conf, &suggestion);
    for (enum section_id other = 0; other < SECTION_COUNT; other++)
        if (find_setting(other, entry->key))
            mend = store_printf(conf, "; it belongs in [%s%s]", SECTION_KINDS[other].name,
                                other == SECTION_DAEMON ? "" : ":NAME");
    store_error(conf, entry->line, "unknown key \"%s\" in %s%s", entry->key, section->title, mend);
}

static void add_plugin_setting(struct conf *conf, struct conf_plugin *plugin,
                               const struct conf_entry *entry)
{
    struct conf_setting setting = {entry->key, syntax_text(conf, entry), entry->line};
    if (!setting.value)
        return;
    plugin->settings = store_extend(conf, plugin->settings, plugin->setting_count, sizeof setting);
    plugin->settings[plugin->setting_count++] = setting;
}

static void read_section(struct conf *conf, enum section_id id, const struct conf_section *section)
{
    void *item = add_item(conf, id, section);
    apply_presets(conf, id, item);
    for (size_t i = 0; i < section->entry_count; i++) {
        const struct conf_entry *entry = &section->entries[i];
        const struct setting *setting = find_setting(id, entry->key);
        if (setting)
            setting->read(&(struct value_source){conf, setting, entry},
                          (char *)item + setting->offset);
        else if (SECTION_KINDS[id].is_plugin)
            add_plugin_setting(conf, item, entry);
        else
            report_unknown_key(conf, id, section, entry);
    }
    for (const struct setting *setting = SECTION_KINDS[id].settings; setting->key; setting++)
        if (setting->required && !store_line_of(conf, section->line, setting->key)) {
            const char *hint = SECTION_KINDS[id].is_plugin
                                   ? store_misspelling_hint(conf, item, setting->key)
                                   : NULL;
            store_error(conf, section->line, "%s needs \"%s\"%s", section->title, setting->key,
                        hint ?: "");
        }
}

static bool check_name(struct conf *conf, enum section_id id, const struct conf_section *section)
{
    const char *name = section->name;
    if (id == SECTION_DAEMON)
        return !name || store_error(conf, section->line, "[daemon] takes no name");
    if (!name || !*name)
        return store_error(conf, section->line, "%s needs a name, as in [%s:main]", section->title,
                           section->kind);
    if (strlen(name) > MAX_NAME)
        return store_error(conf, section->line, "the name is longer than %d bytes", MAX_NAME);
    for (; *name; name++)
        if (!isalnum((unsigned char)*name) && !(*name & 0x80) && !strchr("_-.", *name))
            return store_error(conf, section->line,
                               "the name in %s may have only letters, digits, _, - and .",
                               section->title);
    return true;
}

static bool check_unique(struct conf *conf, const struct conf_section *section)
{
    for (const struct conf_section *other = conf->store->sections; other < section; other++)
        if (strcasecmp(other->title, section->title) == 0)
            return store_error(conf, section->line, "%s appears twice; the first is on line %u",
                               section->title, other->line);
    return true;
}

/* Returns the kind of the section, or SECTION_COUNT after adding an error. */
static enum section_id identify(struct conf *conf, const struct conf_section *section)
{
    struct suggestion suggestion = {.word = section->kind};
    for (enum section_id id = 0; id < SECTION_COUNT; id++) {
        if (strcmp(section->kind, SECTION_KINDS[id].name) == 0)
            return check_name(conf, id, section) && check_unique(conf, section) ? id
                                                                                : SECTION_COUNT;
        suggest_offer(&suggestion, SECTION_KINDS[id].name);
    }
    if (!suggestion.best)
        store_error(conf, section->line,
                    "unknown section %s; there are [daemon], " SETTINGS_RUNTIME_TITLES
                    "and [pool:NAME]",
                    section->title);
    else if (suggestion.best == SECTION_KINDS[SECTION_DAEMON].name)
        store_error(conf, section->line, "unknown section %s; did you mean [daemon]?",
                    section->title);
    else
        store_error(conf, section->line, "unknown section %s; did you mean [%s:%s]?",
                    section->title, suggestion.best, section->name ? section->name : "NAME");
    return SECTION_COUNT;
}

static const char *folder_of(struct conf *conf, const char *path)
{
    char real[PATH_MAX];
    const char *folder = dirname(store_copy(conf, path, strlen(path)));
    if (realpath(folder, real))
        return store_printf(conf, "%s", real);
    return *folder != '/' && realpath(".", real) ? store_printf(conf, "%s/%s", real, folder)
                                                 : folder;
}

static struct conf *begin(const char *folder, const char *path)
{
    struct conf *conf = store_new(path);
    folder = folder ?: folder_of(conf, path);
    conf->folder = store_copy(conf, folder, strlen(folder));
    conf->text = store_copy(conf, "", 0);
    apply_presets(conf, SECTION_DAEMON, (char *)conf);
    return conf;
}

static struct conf *parse(struct conf *conf, const char *text, size_t size)
{
    if (size > MAX_FILE) {
        store_error(conf, 0, "larger than the 1M that an ini file may be");
        return conf;
    }
    conf->text = store_copy(conf, text, size);
    conf->text_size = size;
    if (!syntax_read(conf))
        return conf;
    bool all_read = true;
    for (size_t i = 0; i < conf->store->section_count; i++) {
        const struct conf_section *section = &conf->store->sections[i];
        enum section_id id = identify(conf, section);
        if (id == SECTION_COUNT)
            all_read = false;
        else
            read_section(conf, id, section);
    }
    relations_settle(conf);
    /* What seems to be missing may be the section that could not be read. */
    if (all_read)
        relations_check_complete(conf);
    return conf;
}

struct conf *conf_parse(const char *path, const char *text, size_t size)
{
    return parse(begin(NULL, path), text, size);
}

struct conf *conf_parse_in(const char *folder, const char *path, const char *text, size_t size,
                           const char *pins, size_t pins_size)
{
    struct conf *conf = begin(folder, path);
    pins_copy(conf, pins, pins_size);
    return parse(conf, text, size);
}

/* Whether the path names something that cannot be read twice. /dev/stdin and /dev/fd/N count as
 * such even while they lead to a regular file. */
static bool is_stream(const struct conf *conf)
{
    struct stat file;
    return stat(conf->path, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) ||
                                            strcmp(conf->path, "/dev/stdin") == 0 ||
                                            fnmatch("/proc/*/fd", conf->folder, FNM_PATHNAME) == 0);
}

struct conf *conf_load(const char *path)
{
    struct conf *conf = begin(NULL, path);
    if (is_stream(conf)) {
        store_error(conf, 0,
                    "a pipe or a descriptor cannot be read again at a reload, and has no folder "
                    "for relative paths; save the text in a file");
        return conf;
    }
    char *text = malloc(MAX_FILE + 1);
    FILE *file = text ? fopen(path, "re") : NULL;
    size_t size = file ? fread(text, 1, MAX_FILE + 1, file) : 0;
    if (!file || ferror(file))
        store_error(conf, 0, "cannot read the file: %s", strerror(errno));
    else
        parse(conf, text, size);
    if (file)
        fclose(file);
    free(text);
    return conf;
}
