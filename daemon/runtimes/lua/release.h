/* Which release of Lua is running. The system's library may have been upgraded since brood was
 * built, so these ask the library that is loaded, and not its headers. */
#pragma once

#include <stdbool.h>

/* Such as "5.4.6". */
const char *release_name(void);

/* Whether brood's tests run on this release, so that collector.c may rely on how it works inside.
 */
bool release_is_tested(void);

/* Those releases, for messages. tests/scenario/test_lua_memory.py runs on each of them. */
#define RELEASE_TESTED "5.4.4, 5.4.6 and 5.4.8"
