/* The functions of Lua's standard library that change the whole process. */
#pragma once

#include <lua.h>

/* Makes os.setlocale leave the format of numbers alone, and makes `require` and package.loadlib pin
 * the C libraries that they load, in a job too. */
void process_wide_wrap_library(lua_State *lua);
