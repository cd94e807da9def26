#include "daemon/runtimes/lua/files.h"

#include "daemon/runtimes/lua/collector.h"
#include "daemon/runtimes/lua/reach.h"
#include "daemon/util/log.h"

#include <lauxlib.h>
#include <stdio.h>
#include <stdio_ext.h>

/* Its address is the registry's key for the list: a weak table of the files that were opened since
 * the freeze, by descriptor. */
static const char LIST;

static lua_CFunction library_popen, library_pclose;

/* The open file on top of the stack, or NULL. */
static luaL_Stream *open_file(lua_State *lua)
{
    luaL_Stream *file = luaL_testudata(lua, -1, LUA_FILEHANDLE);
    return file && file->closef ? file : NULL;
}

/* Closes the file on top as the collector would. */
static void finalize(lua_State *lua)
{
    if (luaL_callmeta(lua, -1, "__gc"))
        lua_pop(lua, 1);
}

/* Returns how many of the listed files remain open. */
static int close_unreachable(lua_State *lua)
{
    int remaining = 0;
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &LIST);
    lua_newtable(lua);
    for (lua_pushnil(lua); lua_next(lua, -3); lua_pop(lua, 1)) {
        if (!open_file(lua))
            continue;
        lua_pushvalue(lua, -1);
        lua_pushboolean(lua, true);
        lua_rawset(lua, -5);
        remaining++;
    }
    reach_remove_live(lua, -2);
    for (lua_pushnil(lua); lua_next(lua, -2); remaining--) {
        lua_pop(lua, 1);
        finalize(lua);
    }
    lua_pop(lua, 2);
    return remaining;
}

static int free_descriptors(lua_State *lua)
{
    struct descriptors *watch = collector_descriptors(lua);
    /* Lua refuses a collection during a finalizer. */
    if (lua_gc(lua, LUA_GCSTEP, 0) < 0 || !descriptors_need_search(watch))
        return 0;
    if (!collector_is_big(lua)) {
        lua_gc(lua, LUA_GCCOLLECT);
        descriptors_searched(watch);
        return 0;
    }
    int live_files = close_unreachable(lua);
    int level = descriptors_searched(watch);
    if (level <= 2 * live_files)
        return 0;
    /* Only a full collection runs the finalizer of an old object, and jobs are about to fail. */
    log_print(LOG_WARNING,
              "%d descriptors are open, and few are Lua's files; collecting all garbage, which "
              "gives this worker a copy of the dataset. Close what C libraries open",
              level);
    lua_gc(lua, LUA_GCCOLLECT);
    descriptors_searched(watch);
    return 0;
}

void files_make_room(lua_State *lua)
{
    if (!collector_descriptors(lua)->search_is_due)
        return;
    lua_pushcfunction(lua, free_descriptors);
    if (lua_pcall(lua, 0, 0, 0) == LUA_OK)
        return;
    log_print(LOG_WARNING, "cannot close Lua's unused files: %s", lua_tostring(lua, -1));
    lua_pop(lua, 1);
}

/* The upvalue is the library's own function, whose last result is the file. */
static int open_and_list(lua_State *lua)
{
    files_make_room(lua);
    lua_CFunction original = lua_tocfunction(lua, lua_upvalueindex(1));
    int results = original(lua);
    const luaL_Stream *file = open_file(lua);
    if (!file || !collector_is_frozen(lua))
        return results;
    if (original == library_popen)
        library_pclose = file->closef;
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &LIST);
    lua_pushvalue(lua, -2);
    lua_rawseti(lua, -2, fileno(file->f));
    lua_pop(lua, 1);
    return results;
}

void files_wrap_library(lua_State *lua)
{
    static const char *const openers[] = {"open", "lines", "popen", "tmpfile", "input", "output"};
    lua_newtable(lua);
    lua_newtable(lua);
    lua_pushliteral(lua, "v");
    lua_setfield(lua, -2, "__mode");
    lua_setmetatable(lua, -2);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &LIST);

    lua_getglobal(lua, "io");
    lua_getfield(lua, -1, "popen");
    library_popen = lua_tocfunction(lua, -1);
    lua_pop(lua, 1);
    for (size_t i = 0; i < sizeof openers / sizeof *openers; i++) {
        lua_getfield(lua, -1, openers[i]);
        lua_pushcclosure(lua, open_and_list, 1);
        lua_setfield(lua, -2, openers[i]);
    }
    lua_pop(lua, 1);
}

void files_close_pipes(lua_State *lua)
{
    if (!library_pclose)
        return;
    /* A program that never ends must not hold up what goes to other files. */
    fflush(NULL);
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &LIST);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        const luaL_Stream *file = open_file(lua);
        if (file && file->closef == library_pclose && __fwritable(file->f))
            finalize(lua);
    }
    lua_pop(lua, 1);
}
