#include "daemon/runtimes/lua/library.h"

#include "daemon/runtimes/build.h"
#include "daemon/util/log.h"

#include <lauxlib.h>
#include <stdio.h>
#include <string.h>

static struct settings *own_settings(lua_State *lua)
{
    return lua_touserdata(lua, lua_upvalueindex(1));
}

static int read_setting(lua_State *lua)
{
    lua_pushstring(lua, settings_get(own_settings(lua), luaL_checkstring(lua, 1)));
    return 1;
}

static int report_progress(lua_State *lua)
{
    build_progress((uint64_t)luaL_checkinteger(lua, 1), (uint64_t)luaL_optinteger(lua, 2, 0));
    return 0;
}

/* Logs the first `count` arguments as one text. */
static int log_arguments(lua_State *lua, int priority, int count)
{
    luaL_Buffer line;
    luaL_buffinit(lua, &line);
    for (int i = 1; i <= count; i++) {
        if (i > 1)
            luaL_addchar(&line, ' ');
        luaL_tolstring(lua, i, NULL);
        luaL_addvalue(&line);
    }
    char prefix[128];
    snprintf(prefix, sizeof prefix, "[lua:%s]: ", own_settings(lua)->section->name);
    log_text(priority, prefix, luaL_buffaddr(&line), luaL_bufflen(&line));
    return 0;
}

static int print_to_log(lua_State *lua)
{
    return log_arguments(lua, LOG_INFO, lua_gettop(lua));
}

static int log_at_level(lua_State *lua)
{
    static const char *const levels[] = {"info", "warning", "error", NULL};
    static const int priorities[] = {LOG_INFO, LOG_WARNING, LOG_ERR};
    luaL_checkany(lua, 1);
    return log_arguments(lua, priorities[luaL_checkoption(lua, 2, levels[0], levels)], 1);
}

/* A warning comes in pieces. A lone piece that begins with @ is meant for the host. */
static void warn_to_log(void *context, const char *piece, int continues)
{
    static char line[LOG_LINE_MAX];
    const struct settings *settings = context;
    size_t used = strlen(line);
    if (!used && !continues && piece[0] == '@')
        return;
    snprintf(line + used, sizeof line - used, "%s", piece);
    if (continues)
        return;
    log_print(LOG_WARNING, "[lua:%s]: %s", settings->section->name, line);
    line[0] = '\0';
}

void library_open(lua_State *lua, struct settings *settings)
{
    static const luaL_Reg functions[] = {
        {"setting", read_setting},
        {"progress", report_progress},
        {"log", log_at_level},
        {NULL, NULL},
    };
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    luaL_getsubtable(lua, -1, "brood");
    lua_pushlightuserdata(lua, settings);
    luaL_setfuncs(lua, functions, 1);
    lua_pushlightuserdata(lua, NULL);
    lua_setfield(lua, -2, "null");
    lua_setglobal(lua, "brood");
    lua_pop(lua, 1);

    lua_pushlightuserdata(lua, settings);
    lua_pushcclosure(lua, print_to_log, 1);
    lua_setglobal(lua, "print");
    lua_setwarnf(lua, warn_to_log, settings);
}
