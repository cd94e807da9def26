#include "conf/store.h"

#include "conf/suggest.h"
#include "ipc/array.h"
#include "ipc/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ERRORS = 1000 };

static void *own(struct conf *conf, void *block)
{
    struct conf_store *store = conf->store;
    store->blocks = buffer_must(
        array_make_room(store->blocks, &store->block_capacity, store->block_count, sizeof block));
    return store->blocks[store->block_count++] = buffer_must(block);
}

struct conf *store_new(const char *path)
{
    struct conf *conf = buffer_must(calloc(1, sizeof *conf));
    conf->store = buffer_must(calloc(1, sizeof *conf->store));
    conf->store->holders = 1;
    conf->path = store_copy(conf, path, strlen(path));
    return conf;
}

void conf_free(struct conf *conf)
{
    if (!conf)
        return;
    for (size_t i = 0; i < conf->store->block_count; i++)
        free(conf->store->blocks[i]);
    free(conf->store->blocks);
    free(conf->store);
    free(conf);
}

const struct conf *conf_hold(const struct conf *conf)
{
    conf->store->holders++;
    return conf;
}

void conf_release(const struct conf *conf)
{
    if (conf && !--conf->store->holders)
        conf_free((struct conf *)conf);
}

void *store_alloc(struct conf *conf, size_t size)
{
    return own(conf, calloc(1, size));
}

char *store_copy(struct conf *conf, const char *bytes, size_t size)
{
    char *copy = store_alloc(conf, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

__attribute__((format(printf, 2, 0))) static char *print(struct conf *conf, const char *format,
                                                         va_list arguments)
{
    char *text;
    return own(conf, vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *store_printf(struct conf *conf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = print(conf, format, arguments);
    va_end(arguments);
    return text;
}

void *store_extend(struct conf *conf, void *array, size_t count, size_t item_size)
{
    /* The capacity is not stored: an array is copied whenever its count is 0 or a power of two. */
    if (count & (count - 1))
        return array;
    void *larger = store_alloc(conf, (2 * count + 2) * item_size);
    return count ? memcpy(larger, array, count * item_size) : larger;
}

bool store_error(struct conf *conf, unsigned line, const char *format, ...)
{
    struct conf_store *store = conf->store;
    size_t at = store->error_count;
    if (at > MAX_ERRORS)
        return false;
    va_list arguments;
    va_start(arguments, format);
    const char *cause = at < MAX_ERRORS ? print(conf, format, arguments)
                                        : "too many errors to list; is this an ini file?";
    va_end(arguments);

    conf->errors = store_extend(conf, conf->errors, at, sizeof(char *));
    store->error_lines = store_extend(conf, store->error_lines, at, sizeof(unsigned));
    store->error_count++;
    for (; at > 0 && store->error_lines[at - 1] > line; at--) {
        conf->errors[at] = conf->errors[at - 1];
        store->error_lines[at] = store->error_lines[at - 1];
    }
    store->error_lines[at] = line;
    conf->errors[at] = line ? store_printf(conf, "%s:%u: %s", conf->path, line, cause)
                            : store_printf(conf, "%s: %s", conf->path, cause);
    return false;
}

unsigned store_line_of(const struct conf *conf, unsigned section_line, const char *key)
{
    for (size_t i = 0; i < conf->store->section_count; i++) {
        const struct conf_section *section = &conf->store->sections[i];
        for (size_t j = 0; section->line == section_line && j < section->entry_count; j++)
            if (strcmp(section->entries[j].key, key) == 0)
                return section->entries[j].line;
    }
    return 0;
}

const char *store_misspelling_hint(struct conf *conf, const struct conf_plugin *section,
                                   const char *key)
{
    struct suggestion suggestion = {.word = key};
    for (size_t i = 0; i < section->setting_count; i++)
        suggest_offer(&suggestion, section->settings[i].key);
    return suggestion.best
               ? store_printf(conf, "; did you mean \"%s\" by \"%s\"?", key, suggestion.best)
               : NULL;
}
