/* What brood adds to Lua's standard libraries: the global `brood`, and a `print` and `warn` that
 * write to the log. */
#pragma once

#include "daemon/runtimes/settings.h"

#include <lua.h>

/* `settings` must last as long as the state. */
void library_open(lua_State *lua, struct settings *settings);
