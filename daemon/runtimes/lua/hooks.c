#include "daemon/runtimes/lua/hooks.h"

#include "daemon/runtimes/build.h"
#include "daemon/runtimes/locales.h"
#include "daemon/runtimes/lua/trace.h"
#include "ipc/buffer.h"

#include <lauxlib.h>
#include <stdlib.h>

struct hook {
    const struct hooks *owner;
    enum build_moment moment;
    int function; /* in the registry */
};

static const char *const NAMES[] = {
    [BUILD_BEFORE_FREEZE] = "before_freeze",
    [BUILD_WORKER_START] = "on_worker_start",
    [BUILD_WORKER_EXIT] = "on_worker_exit",
};

static bool run_hook(void *context)
{
    const struct hook *hook = context;
    lua_State *lua = hook->owner->lua;
    if (hook->moment == BUILD_BEFORE_FREEZE)
        build_step("lua", hook->owner->section);
    int top = lua_gettop(lua);
    lua_pushcfunction(lua, trace_locate_error);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, hook->function);
    locales_enter_plain();
    bool succeeded = lua_pcall(lua, 0, 0, top + 1) == LUA_OK;
    locales_leave_plain();
    if (!succeeded)
        build_fail("[lua:%s]: the %s hook failed: %s", hook->owner->section, NAMES[hook->moment],
                   lua_tostring(lua, -1));
    lua_settop(lua, top);
    return succeeded;
}

/* The upvalues are the struct hooks and the moment. */
static int add_hook(lua_State *lua)
{
    const struct hooks *owner = lua_touserdata(lua, lua_upvalueindex(1));
    enum build_moment moment = (enum build_moment)lua_tointeger(lua, lua_upvalueindex(2));
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    if (!owner->loading)
        return luaL_error(lua, "brood.%s can be called only while the script loads", NAMES[moment]);
    lua_settop(lua, 1);
    int function = luaL_ref(lua, LUA_REGISTRYINDEX);
    struct hook *hook = buffer_must(malloc(sizeof *hook));
    *hook = (struct hook){owner, moment, function};
    build_add_hook(moment, run_hook, hook);
    return 0;
}

void hooks_open(struct hooks *hooks)
{
    lua_State *lua = hooks->lua;
    lua_getglobal(lua, "brood");
    for (size_t moment = 0; moment < sizeof NAMES / sizeof *NAMES; moment++) {
        if (!NAMES[moment])
            continue;
        lua_pushlightuserdata(lua, hooks);
        lua_pushinteger(lua, (lua_Integer)moment);
        lua_pushcclosure(lua, add_hook, 2);
        lua_setfield(lua, -2, NAMES[moment]);
    }
    lua_pop(lua, 1);
}
