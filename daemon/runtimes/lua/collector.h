/* The memory of one Lua state, and a pace of garbage collection that keeps the state shared.
 *
 * A full collection writes to every object, so at the freeze all objects become old, and workers
 * run minor collections, which write only to what is young. Lua would space those by the size of
 * the whole state. Here they are spaced by what the worker itself has allocated. */
#pragma once

#include <lua.h>

/* A state with no libraries, or NULL. It lasts as long as the process. */
lua_State *collector_new_state(void);

/* Replaces `collectgarbage` with one that cannot unshare a big state. */
void collector_wrap_library(lua_State *lua);

/* In the master, when the script has run. */
void collector_freeze(lua_State *lua);
