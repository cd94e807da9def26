/* Finds out which objects a script can still reach. Unlike a full collection it only reads, so the
 * dataset stays shared. Its time grows with the size of the state. */
#pragma once

#include <lua.h>

/* The table on top of the stack has userdata as its keys. This removes those that can be reached
 * from the registry or from a stack, by any way except through that table or the one at `hidden`.
 * A weak reference counts as a way. It raises an error when memory runs out. */
void reach_remove_live(lua_State *lua, int hidden);
