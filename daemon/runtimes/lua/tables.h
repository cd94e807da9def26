/* brood.row and brood.rows, which give the rows of a [table:] section as Lua tables. */
#pragma once

#include <lua.h>

/* Adds them to the global table `brood`. */
void tables_open_library(lua_State *lua);
