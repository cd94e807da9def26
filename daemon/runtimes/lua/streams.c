#include "daemon/runtimes/lua/streams.h"

#include "daemon/runtimes/job_file.h"

#include <lauxlib.h>
#include <stdio.h>
#include <unistd.h>

/* Its address is the registry's key for the running job's Lua file. A marked function is a key
 * there too. */
static const char CURRENT;

static int mark(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_settop(lua, 1);
    lua_pushvalue(lua, 1);
    lua_pushboolean(lua, true);
    lua_rawset(lua, LUA_REGISTRYINDEX);
    return 1;
}

void streams_open_library(lua_State *lua)
{
    lua_getglobal(lua, "brood");
    lua_pushcfunction(lua, mark);
    lua_setfield(lua, -2, "takes_file");
    lua_pop(lua, 1);
}

static ssize_t read_file(void *file, char *bytes, size_t size)
{
    return read(((const struct job_file *)file)->fd, bytes, size);
}

static int seek_file(void *file, off64_t *offset, int whence)
{
    *offset = lseek(((const struct job_file *)file)->fd, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

static int close_stream(lua_State *lua)
{
    const luaL_Stream *stream = lua_touserdata(lua, 1);
    return luaL_fileresult(lua, fclose(stream->f) == 0, NULL);
}

/* fdopen would make system calls that the sandbox forbids, and take the descriptor over. */
static void push_stream(lua_State *lua, const struct job_file *file)
{
    static char space[64 << 10];
    luaL_Stream *stream = lua_newuserdatauv(lua, sizeof *stream, 0);
    cookie_io_functions_t functions = {.read = read_file, .seek = seek_file};
    *stream = (luaL_Stream){buffer_must(fopencookie((void *)file, "r", functions)), close_stream};
    setvbuf(stream->f, space, _IOFBF, sizeof space);
    luaL_setmetatable(lua, LUA_FILEHANDLE);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &CURRENT);
}

void streams_push_arguments(lua_State *lua, const struct job *job)
{
    lua_checkstack(lua, (int)job->arg_count + 2);
    lua_pushvalue(lua, -1);
    bool is_marked = lua_rawget(lua, LUA_REGISTRYINDEX) != LUA_TNIL;
    lua_pop(lua, 1);
    for (size_t i = 0; i < job->arg_count; i++)
        if (is_marked && i == job->file->index)
            push_stream(lua, job->file);
        else
            lua_pushlstring(lua, job->args[i].bytes, job->args[i].size);
}

void streams_end_job(lua_State *lua)
{
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &CURRENT);
    luaL_Stream *stream = lua_touserdata(lua, -1);
    if (stream && stream->closef) {
        stream->closef = NULL;
        fclose(stream->f);
    }
    lua_pop(lua, 1);
}
