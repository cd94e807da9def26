#include "daemon/runtimes/lua/reach.h"

#include "daemon/util/address_set.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_DEPTH = 64, /* of recursion; what lies deeper waits in a list */
    SLOTS_PER_LEVEL = 5,
};

struct walk {
    lua_State *lua;
    struct address_set *visited;
    lua_Integer waiting;
    size_t sought; /* how many have not been found yet */
};

/* The indexes on the Lua stack of visit_roots: its three arguments, and the list of objects that
 * were too deep to visit at once. */
enum { SOUGHT = 1, HIDDEN, WALK, WAITING };

static void visit(struct walk *walk, int depth);

/* Notes the value at `index`, and says whether it is new. */
static bool note(struct walk *walk, int index)
{
    /* An empty userdata's address is that of whatever follows it. */
    const char *address = lua_topointer(walk->lua, index);
    address -= lua_type(walk->lua, index) == LUA_TUSERDATA;
    enum address_set_answer answer = address_set_add(walk->visited, address);
    if (answer == ADDRESS_SET_NO_MEMORY)
        luaL_error(walk->lua, "not enough memory");
    return answer == ADDRESS_SET_NEW;
}

static void visit_from(struct walk *walk, lua_State *thread, int depth)
{
    lua_xmove(thread, walk->lua, 1);
    visit(walk, depth);
}

static void visit_stack(struct walk *walk, lua_State *thread, int depth)
{
    if (!lua_checkstack(thread, 1))
        luaL_error(walk->lua, "a coroutine's stack is full");
    /* The top frame of the walk's own thread is the walk. */
    bool is_own = thread == walk->lua;
    lua_Debug frame;
    for (int level = is_own; lua_getstack(thread, level, &frame); level++) {
        lua_getinfo(thread, "f", &frame);
        visit_from(walk, thread, depth);
        for (int local = 1; lua_getlocal(thread, &frame, local); local++)
            visit_from(walk, thread, depth);
        for (int vararg = -1; lua_getlocal(thread, &frame, vararg); vararg--)
            visit_from(walk, thread, depth);
    }
    /* A coroutine that has not begun has values and no frame. */
    for (int index = is_own ? 0 : lua_gettop(thread); index > 0; index--) {
        lua_pushvalue(thread, index);
        visit_from(walk, thread, depth);
    }
}

static void visit_user_values(struct walk *walk, int depth)
{
    lua_State *lua = walk->lua;
    lua_pushvalue(lua, -1);
    if (lua_rawget(lua, SOUGHT) != LUA_TNIL) {
        lua_pushvalue(lua, -2);
        lua_pushnil(lua);
        lua_rawset(lua, SOUGHT);
        walk->sought--;
    }
    lua_pop(lua, 1);
    for (int i = 1; lua_getiuservalue(lua, -1, i) != LUA_TNONE; i++)
        visit(walk, depth);
    lua_pop(lua, 1);
}

/* Visits what the value on top refers to, and pops it. */
static void visit_members(struct walk *walk, int depth)
{
    lua_State *lua = walk->lua;
    int type = lua_type(lua, -1);
    if (lua_getmetatable(lua, -1))
        visit(walk, depth);
    if (type == LUA_TTABLE) {
        for (lua_pushnil(lua); lua_next(lua, -2);) {
            visit(walk, depth);
            lua_pushvalue(lua, -1);
            visit(walk, depth);
        }
    } else if (type == LUA_TFUNCTION) {
        for (int i = 1; lua_getupvalue(lua, -1, i); i++)
            visit(walk, depth);
    } else if (type == LUA_TUSERDATA) {
        visit_user_values(walk, depth);
    } else if (type == LUA_TTHREAD) {
        visit_stack(walk, lua_tothread(lua, -1), depth);
    }
    lua_pop(lua, 1);
}

/* A C function without upvalues is no object, and its address may be close to another's. That only
 * ever hides a function which refers to nothing. */
static void visit(struct walk *walk, int depth)
{
    if (!walk->sought || lua_type(walk->lua, -1) < LUA_TTABLE || !note(walk, -1))
        lua_pop(walk->lua, 1);
    else if (depth < MAX_DEPTH)
        visit_members(walk, depth + 1);
    else
        lua_rawseti(walk->lua, WAITING, ++walk->waiting);
}

static int visit_roots(lua_State *lua)
{
    struct walk *walk = lua_touserdata(lua, WALK);
    luaL_checkstack(lua, SLOTS_PER_LEVEL * (MAX_DEPTH + 2), NULL);
    lua_newtable(lua);
    for (lua_pushnil(lua); lua_next(lua, SOUGHT); lua_pop(lua, 1))
        walk->sought++;
    note(walk, SOUGHT);
    note(walk, HIDDEN);

    lua_pushthread(lua);
    visit(walk, 0);
    lua_pushvalue(lua, LUA_REGISTRYINDEX);
    visit(walk, 0);
    /* All values of each of these types share one metatable. */
    lua_pushnil(lua);
    lua_pushboolean(lua, true);
    lua_pushinteger(lua, 0);
    lua_pushliteral(lua, "");
    lua_pushlightuserdata(lua, NULL);
    while (lua_gettop(lua) > WAITING)
        visit_members(walk, 0);
    while (walk->waiting) {
        lua_rawgeti(lua, WAITING, walk->waiting--);
        visit_members(walk, 0);
    }
    return 0;
}

void reach_remove_live(lua_State *lua, int hidden)
{
    hidden = lua_absindex(lua, hidden);
    struct walk walk = {.lua = lua, .visited = address_set_new()};
    if (!walk.visited)
        luaL_error(lua, "not enough memory");
    lua_pushcfunction(lua, visit_roots);
    lua_pushvalue(lua, -2);
    lua_pushvalue(lua, hidden);
    lua_pushlightuserdata(lua, &walk);
    int status = lua_pcall(lua, WALK, 0, 0);
    address_set_free(walk.visited);
    if (status != LUA_OK)
        lua_error(lua);
}
