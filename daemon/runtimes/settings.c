#include "daemon/runtimes/settings.h"

#include "daemon/util/log.h"
#include "ipc/buffer.h"

#include <stdlib.h>
#include <strings.h>

struct settings settings_open(const struct conf_plugin *section)
{
    bool *read = buffer_must(calloc(section->setting_count + 1, sizeof *read));
    return (struct settings){section, read};
}

const char *settings_get(struct settings *settings, const char *key)
{
    for (size_t i = 0; i < settings->section->setting_count; i++) {
        const struct conf_setting *setting = &settings->section->settings[i];
        if (strcasecmp(setting->key, key) != 0)
            continue;
        /* In a worker, a needless store would copy a shared page. */
        if (!settings->read[i])
            settings->read[i] = true;
        return setting->value;
    }
    return NULL;
}

const struct conf_setting *settings_unread(const struct settings *settings)
{
    for (size_t i = 0; i < settings->section->setting_count; i++)
        if (!settings->read[i])
            return &settings->section->settings[i];
    return NULL;
}

void settings_warn_of_unread(const struct settings *settings, const struct conf *conf,
                             const char *kind)
{
    const struct conf_setting *unread = settings_unread(settings);
    if (unread)
        log_print(LOG_WARNING, "%s:%u: the script of [%s:%s] did not read \"%s\" while loading",
                  conf->path, unread->line, kind, settings->section->name, unread->key);
}
