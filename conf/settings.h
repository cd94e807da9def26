/* Every section and setting that an ini file may have. */
#pragma once

#include "conf/value.h"

enum { SETTINGS_MAX_WORKERS = 4096 };

#define SECTION_OF(kind, ...) SECTION_##kind,
enum section_id { SECTION_DAEMON, CONF_RUNTIMES(SECTION_OF) SECTION_POOL, SECTION_COUNT };
#undef SECTION_OF

/* "[table:NAME], [module:NAME], " and so on, for messages. */
#define SETTINGS_TITLE_OF(kind, ...) "[" #kind ":NAME], "
#define SETTINGS_RUNTIME_TITLES CONF_RUNTIMES(SETTINGS_TITLE_OF)

struct section_kind {
    const char *name;
    const struct setting *settings; /* ends with a NULL key */
    bool is_plugin;                 /* other keys are for the user's code */
};

extern const struct section_kind SECTION_KINDS[SECTION_COUNT];
