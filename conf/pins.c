#include "conf/pins.h"

#include "conf/store.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *find(const struct conf *conf, const char *path)
{
    for (size_t at = 0; at < conf->pins_size;) {
        const char *key = conf->pins + at, *real = key + strlen(key) + 1;
        if (strcmp(key, path) == 0)
            return real;
        at += strlen(key) + strlen(real) + 2;
    }
    return NULL;
}

void pins_copy(struct conf *conf, const char *pins, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        conf->pins = store_extend(conf, conf->pins, conf->pins_size, 1);
        conf->pins[conf->pins_size++] = pins[i];
    }
}

/* Where `path` used to lead, if it leads elsewhere now; or NULL. */
static const char *former_target(struct conf *conf, const char *path)
{
    char real[PATH_MAX];
    const char *pinned = find(conf, path);
    bool exists = realpath(path, real);
    if (!pinned && exists) {
        pins_copy(conf, path, strlen(path) + 1);
        pins_copy(conf, real, strlen(real) + 1);
    }
    return pinned && !(exists && strcmp(pinned, real) == 0) ? pinned : NULL;
}

char *pins_follow(struct conf *conf, char *path)
{
    const char *name = strrchr(path, '/');
    const char *folder = former_target(conf, store_copy(conf, path, (size_t)(name - path)));
    if (folder)
        return store_printf(conf, "%s%s", folder, name);
    const char *file = former_target(conf, path);
    return file && access(file, F_OK) == 0 ? store_printf(conf, "%s", file) : path;
}

const char *pins_variable(struct conf *conf, const char *name)
{
    const char *key = store_printf(conf, "$%s", name), *pinned = find(conf, key);
    if (!pinned) {
        const char *value = getenv(name);
        pinned = value ? store_printf(conf, "=%s", value) : "";
        pins_copy(conf, key, strlen(key) + 1);
        pins_copy(conf, pinned, strlen(pinned) + 1);
    }
    return *pinned ? pinned + 1 : NULL;
}
