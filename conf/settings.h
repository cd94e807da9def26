/* Every section and setting that an ini file may have. */
#pragma once

#include "conf/value.h"

enum { SETTINGS_MAX_WORKERS = 4096 };

enum section_id {
    SECTION_DAEMON,
    SECTION_TABLE,
    SECTION_MODULE,
    SECTION_LUA,
    SECTION_PROGRAM,
    SECTION_POOL,
    SECTION_COUNT
};

struct section_kind {
    const char *name;
    const struct setting *settings; /* ends with a NULL key */
};

extern const struct section_kind SECTION_KINDS[SECTION_COUNT];
