#include "daemon/runtimes/lua/process_wide.h"

#include "daemon/runtimes/locales.h"
#include "daemon/runtimes/pin.h"

#include <locale.h>

/* In each of these two, the upvalue is the library's own function. */
static int set_locale(lua_State *lua)
{
    /* The name of the present locale is kept on the stack, above the two arguments. */
    lua_settop(lua, 2);
    const char *numeric = lua_pushstring(lua, setlocale(LC_NUMERIC, NULL));
    int results = lua_tocfunction(lua, lua_upvalueindex(1))(lua);
    setlocale(LC_NUMERIC, numeric);
    locales_enter_plain();
    return results;
}

static int load_and_pin(lua_State *lua)
{
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    pin_libraries();
    return lua_gettop(lua);
}

static void wrap(lua_State *lua, const char *library, const char *name, lua_CFunction wrapper)
{
    lua_getglobal(lua, library);
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, wrapper, 1);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
}

void process_wide_wrap_library(lua_State *lua)
{
    enum { C_SEARCHER = 3, C_ROOT_SEARCHER = 4 };
    wrap(lua, "os", "setlocale", set_locale);
    wrap(lua, "package", "loadlib", load_and_pin);
    lua_getglobal(lua, "package");
    lua_getfield(lua, -1, "searchers");
    for (int searcher = C_SEARCHER; searcher <= C_ROOT_SEARCHER; searcher++) {
        lua_rawgeti(lua, -1, searcher);
        lua_pushcclosure(lua, load_and_pin, 1);
        lua_rawseti(lua, -2, searcher);
    }
    lua_pop(lua, 2);
}
