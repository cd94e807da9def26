#include "daemon/runtimes/lua/reply.h"

static bool write_value(struct job *job, lua_State *lua, unsigned depth);

/* Counts the entries of the table on top, and says whether its keys are exactly 1 to that count. */
static bool is_array(lua_State *lua, size_t *count)
{
    bool counted_keys = true;
    lua_Integer highest = 0;
    *count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        ++*count;
        lua_Integer key = counted_keys && lua_isinteger(lua, -2) ? lua_tointeger(lua, -2) : 0;
        counted_keys = key > 0;
        if (key > highest)
            highest = key;
    }
    return counted_keys && (size_t)highest == *count;
}

static bool write_array(struct job *job, lua_State *lua, size_t count, unsigned depth)
{
    resp_write_array(&job->reply, count);
    for (size_t i = 1; i <= count; i++) {
        lua_rawgeti(lua, -1, (lua_Integer)i);
        if (!write_value(job, lua, depth))
            return false;
        lua_pop(lua, 1);
    }
    return true;
}

static bool write_map(struct job *job, lua_State *lua, size_t count, unsigned depth)
{
    resp_write_map(&job->reply, count);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        if (lua_istable(lua, -2)) {
            job_fail(job, "the job returned a table that has a table as a key");
            return false;
        }
        lua_pushvalue(lua, -2);
        if (!write_value(job, lua, depth))
            return false;
        lua_pop(lua, 1);
        if (!write_value(job, lua, depth))
            return false;
    }
    return true;
}

static bool write_table(struct job *job, lua_State *lua, unsigned depth)
{
    if (depth == RESP_MAX_DEPTH) {
        job_fail(job, "the job returned a table that contains itself or is nested over %d deep",
                 RESP_MAX_DEPTH);
        return false;
    }
    if (!lua_checkstack(lua, 3)) {
        job_fail(job, "Lua's stack has no room to read the reply");
        return false;
    }
    size_t count;
    return is_array(lua, &count) ? write_array(job, lua, count, depth + 1)
                                 : write_map(job, lua, count, depth + 1);
}

/* Writes the value on top and leaves it there. False when there is no use in going on. */
static bool write_value(struct job *job, lua_State *lua, unsigned depth)
{
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING) {
        size_t size;
        const char *bytes = lua_tolstring(lua, -1, &size);
        resp_write_string(&job->reply, bytes, size);
    } else if (type == LUA_TTABLE) {
        if (!write_table(job, lua, depth))
            return false;
    } else if (type == LUA_TNUMBER && lua_isinteger(lua, -1)) {
        resp_write_int(&job->reply, lua_tointeger(lua, -1));
    } else if (type == LUA_TNUMBER) {
        resp_write_double(&job->reply, lua_tonumber(lua, -1));
    } else if (type == LUA_TBOOLEAN) {
        resp_write_bool(&job->reply, lua_toboolean(lua, -1));
    } else if (type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && !lua_touserdata(lua, -1))) {
        resp_write_null(&job->reply);
    } else {
        job_fail(job, "the job returned a %s, which a reply cannot hold", lua_typename(lua, type));
        return false;
    }
    return !job->reply.overflowed;
}

void reply_from_lua(struct job *job, lua_State *lua)
{
    write_value(job, lua, 0);
}
