/* The memory of one Lua state, and a pace of garbage collection that keeps the state shared.
 *
 * A full collection writes to every object, so at the freeze all objects become old, and workers
 * run minor collections, which write only to what is young. Lua would space those by the size of
 * the whole state. Here they are spaced by what the worker itself has allocated, and by the
 * descriptors that it has opened.
 *
 * That takes two things that Lua's manual does not promise: starting a collection from inside the
 * allocator, and holding the size of the intern table (intern.h). Both are done only on a tested
 * release (release.h). On any other, Lua paces the collections within a job. */
#pragma once

#include "daemon/runtimes/lua/descriptors.h"

#include <lua.h>

/* A state with no libraries. It lasts as long as the process. */
lua_State *collector_new_state(void);

/* Replaces `collectgarbage` with one that cannot unshare a big state. */
void collector_wrap_library(lua_State *lua);

/* In the master, when the script and its before_freeze hooks have run. */
void collector_freeze(lua_State *lua);
bool collector_is_frozen(lua_State *lua);

/* In a worker, before each job. It may run a minor collection. */
void collector_begin_job(lua_State *lua);

/* Whether the state is frozen, and too big for each worker to copy in a full collection. */
bool collector_is_big(lua_State *lua);

struct descriptors *collector_descriptors(lua_State *lua);
