#include "daemon/runtimes/lua/trace.h"

#include "daemon/crash/stack.h"
#include "daemon/runtimes/error_log.h"
#include "daemon/util/log.h"

#include <lauxlib.h>
#include <string.h>

static lua_CFunction library_resume, library_close;
static lua_State *volatile running; /* NULL outside every coroutine */

static void log_levels(lua_State *thread, int first, int priority)
{
    lua_Debug frame;
    for (int level = first; level < STACK_MAX_FRAMES && lua_getstack(thread, level, &frame);
         level++) {
        lua_getinfo(thread, "Sln", &frame);
        if (frame.currentline <= 0)
            log_print(priority, "  %s: in %s", frame.short_src, frame.name ? frame.name : "?");
        else if (frame.name)
            log_print(priority, "  %s:%d: in %s", frame.short_src, frame.currentline, frame.name);
        else
            log_print(priority, "  %s:%d: in the function at line %d", frame.short_src,
                      frame.currentline, frame.linedefined);
    }
}

/* An error may name another script than the one that raised it last, as after `require`. */
static bool has_position(const char *message, const char *file)
{
    size_t length = strlen(file);
    return (strncmp(message, file, length) == 0 && message[length] == ':') ||
           strstr(message, ".lua:");
}

int trace_locate_error(lua_State *lua)
{
    if (!lua_isstring(lua, 1) && !(luaL_callmeta(lua, 1, "__tostring") && lua_isstring(lua, -1)))
        lua_pushfstring(lua, "the error is a %s value", luaL_typename(lua, 1));
    const char *message = lua_tostring(lua, -1);

    lua_Debug frame;
    for (int level = 1; lua_getstack(lua, level, &frame); level++) {
        lua_getinfo(lua, "Sl", &frame);
        if (frame.currentline <= 0)
            continue;
        if (!has_position(message, frame.short_src))
            lua_pushfstring(lua, "%s:%d: %s", frame.short_src, frame.currentline, message);
        break;
    }
    if (error_log_begin(lua_tostring(lua, -1)))
        log_levels(lua, 1, LOG_ERR);
    return 1;
}

static int resume(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTHREAD);
    lua_State *outer = running;
    running = lua_tothread(lua, 1);
    int results = library_resume(lua);
    running = outer;
    return results;
}

/* What coroutine.wrap returns; the upvalue is the coroutine. One that fails is closed, and its
 * error goes on to the caller. */
static int resume_wrapped(lua_State *lua)
{
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    int results = resume(lua);
    if (lua_toboolean(lua, -results))
        return results - 1;

    if (lua_status(lua_tothread(lua, 1)) > LUA_YIELD)
        library_close(lua); /* pushes the error again, or that of a closing method */
    if (lua_type(lua, -1) == LUA_TSTRING) {
        luaL_where(lua, 1);
        lua_insert(lua, -2);
        lua_concat(lua, 2);
    }
    return lua_error(lua);
}

static int wrap(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_State *coroutine = lua_newthread(lua);
    lua_pushvalue(lua, 1);
    lua_xmove(lua, coroutine, 1);
    lua_pushcclosure(lua, resume_wrapped, 1);
    return 1;
}

void trace_wrap_library(lua_State *lua)
{
    static const luaL_Reg replacements[] = {{"resume", resume}, {"wrap", wrap}, {NULL, NULL}};
    lua_getglobal(lua, "coroutine");
    lua_getfield(lua, -1, "resume");
    lua_getfield(lua, -2, "close");
    library_resume = lua_tocfunction(lua, -2);
    library_close = lua_tocfunction(lua, -1);
    lua_pop(lua, 2);
    luaL_setfuncs(lua, replacements, 0);
    lua_pop(lua, 1);
}

static void log_frames(void *thread)
{
    log_levels(thread, 0, LOG_WARNING);
}

/* The signal may have caught Lua halfway through making a frame. */
void trace_log(lua_State *lua)
{
    if (running)
        stack_inspect(log_frames, running);
    stack_inspect(log_frames, lua);
}
