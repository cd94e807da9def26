#include "conf/variables.h"

#include "conf/pins.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define OPENING "${env:"

enum { OPENING_SIZE = sizeof OPENING - 1, MAX_VALUE = 1 << 20 };

static bool opens(const char *text)
{
    return strncmp(text, OPENING, OPENING_SIZE) == 0;
}

size_t variables_name_size(const char *text)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    return isdigit((unsigned char)*text) ? 0 : strspn(text, letters);
}

size_t variables_reference_size(const char *text)
{
    if (!opens(text))
        return 0;
    const char *name = text + OPENING_SIZE, *end = name + variables_name_size(name);
    if (end == name)
        return 0;
    if (strncmp(end, ":-", 2) == 0)
        for (end += 2; *end && *end != '}' && !opens(end);)
            end++;
    return *end == '}' ? (size_t)(end + 1 - text) : 0;
}

/* As in a shell, the default also stands in for an empty variable. */
static const char *resolve(struct conf *conf, const struct conf_entry *entry, const char *reference,
                           size_t size)
{
    size_t name_size = variables_name_size(reference + OPENING_SIZE);
    const char *name = store_copy(conf, reference + OPENING_SIZE, name_size);
    const char *rest = reference + OPENING_SIZE + name_size, *value = pins_variable(conf, name);
    if (*rest == ':' && (!value || !*value))
        return store_copy(conf, rest + 2, (size_t)(reference + size - 1 - (rest + 2)));
    if (!value)
        store_error(conf, entry->line,
                    "\"%s\" needs the environment variable %s, which is not set; set it, or write "
                    "${env:%s:-default}",
                    entry->key, name, name);
    return value;
}

/* Returns the size of the result, which it writes to `out` unless that is NULL; or -1. */
static ssize_t fill(struct conf *conf, const struct conf_entry *entry, const char *text, char *out)
{
    size_t filled = 0;
    for (size_t used; *text; text += used) {
        bool is_escaped = *text == '$' && opens(text + 1);
        const char *piece = text;
        size_t size = 1;
        used = is_escaped ? 2 : 1;
        if (opens(text)) {
            if (!(used = variables_reference_size(text)))
                store_error(
                    conf, entry->line,
                    "in \"%s\", write ${env:NAME} or ${env:NAME:-default}, with no variable "
                    "in the default; $${env: stands for the text itself",
                    entry->key);
            if (!used || !(piece = resolve(conf, entry, text, used)))
                return -1;
            size = strlen(piece);
        }
        if (filled + size > MAX_VALUE) {
            store_error(conf, entry->line, "\"%s\" is larger than 1M with its variables",
                        entry->key);
            return -1;
        }
        if (out)
            memcpy(out + filled, piece, size);
        filled += size;
    }
    return (ssize_t)filled;
}

char *variables_expand(struct conf *conf, const struct conf_entry *entry, char *text)
{
    if (!text || !strstr(text, OPENING))
        return text;
    ssize_t size = fill(conf, entry, text, NULL);
    if (size < 0)
        return NULL;
    char *out = store_alloc(conf, (size_t)size + 1);
    fill(conf, entry, text, out);
    return out;
}

char **variables_expand_all(struct conf *conf, const struct conf_entry *entry, char **list)
{
    for (char **item = list; item && *item; item++)
        if (!(*item = variables_expand(conf, entry, *item)))
            return NULL;
    return list;
}

const char *conf_own_variable(const struct conf *conf, const char *name)
{
    size_t size = strcspn(name, "=");
    for (char **variable = conf->environment; variable && *variable; variable++)
        if (strncmp(*variable, name, size) == 0 && (*variable)[size] == '=')
            return *variable + size + 1;
    return NULL;
}

const char *conf_variable(const struct conf *conf, const char *name)
{
    return conf_own_variable(conf, name) ?: getenv(name);
}
