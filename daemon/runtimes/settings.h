/* The keys of a section that names users' code, and which of them the plugin has asked for. */
#pragma once

#include "conf/conf.h"

struct settings {
    const struct conf_plugin *section;
    bool *read; /* one for each of the section's settings */
};

struct settings settings_open(const struct conf_plugin *section);

/* The value of `key`, in any letter case, or NULL. */
const char *settings_get(struct settings *settings, const char *key);

/* The first setting that nothing has asked for, or NULL. */
const struct conf_setting *settings_unread(const struct settings *settings);

/* Logs that one. Unlike a module, a script may read its settings in a job, so it is no error. */
void settings_warn_of_unread(const struct settings *settings, const struct conf *conf,
                             const char *kind);
