/* Runs each Lua script in a state of its own, and makes jobs of the functions that it returns. */
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/locales.h"
#include "daemon/runtimes/lua/collector.h"
#include "daemon/runtimes/lua/files.h"
#include "daemon/runtimes/lua/hooks.h"
#include "daemon/runtimes/lua/library.h"
#include "daemon/runtimes/lua/process_wide.h"
#include "daemon/runtimes/lua/reply.h"
#include "daemon/runtimes/lua/streams.h"
#include "daemon/runtimes/lua/tables.h"
#include "daemon/runtimes/lua/trace.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/util/log.h"
#include "daemon/util/path.h"

#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

/* Between jobs, a state's stack holds the message handler alone. */
enum { HANDLER = 1 };

struct script {
    lua_State *lua;
    const char *file; /* from the working directory where it can be, which keeps errors short */
    struct settings settings;
    struct hooks hooks;
    int randomseed; /* math.randomseed in the registry, out of the script's reach */
};

struct script_job {
    lua_State *lua;
    int function; /* in the registry */
};

static struct script *scripts;

static void run_job(struct job *job, void *context)
{
    const struct script_job *target = context;
    lua_State *lua = target->lua;
    if (job->arg_count >= LUA_MINSTACK - HANDLER &&
        (job->arg_count > LUAI_MAXSTACK || !lua_checkstack(lua, (int)job->arg_count + 1))) {
        job_fail(job, "%zu arguments are too many for a Lua function", job->arg_count);
        return;
    }
    locales_enter_plain();
    collector_begin_job(lua);
    files_make_room(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, target->function);
    if (job->file)
        streams_push_arguments(lua, job);
    else
        for (size_t i = 0; i < job->arg_count; i++)
            lua_pushlstring(lua, job->args[i].bytes, job->args[i].size);
    int status = lua_pcall(lua, (int)job->arg_count, 1, HANDLER);
    locales_leave_plain();
    if (status == LUA_OK)
        reply_from_lua(job, lua);
    else
        job_fail(job, "%s", lua_tostring(lua, -1));
    lua_settop(lua, HANDLER);
    if (job->file)
        streams_end_job(lua);
}

static void log_stack(void *context)
{
    const struct script_job *target = context;
    trace_log(target->lua);
}

/* Lua aborts when this returns. Only a lack of memory raises an error outside a protected call. */
static int panic(lua_State *lua)
{
    log_print(LOG_ERR, "Lua cannot go on: %s", lua_tostring(lua, -1));
    return 0;
}

/* Puts the script's folder first in package.path or package.cpath. */
static void search_beside(lua_State *lua, const char *file, const char *field, const char *patterns)
{
    const char *slash = strrchr(file, '/');
    int top = lua_gettop(lua);
    lua_getglobal(lua, "package");
    const char *folder = slash ? lua_pushlstring(lua, file, (size_t)(slash - file)) : ".";
    luaL_gsub(lua, patterns, "FOLDER", folder);
    lua_getfield(lua, top + 1, field);
    lua_concat(lua, 2);
    lua_setfield(lua, top + 1, field);
    lua_settop(lua, top);
}

static void open_libraries(struct script *script)
{
    lua_State *lua = script->lua;
    luaL_openlibs(lua);
    library_open(lua, &script->settings);
    tables_open_library(lua);
    streams_open_library(lua);
    hooks_open(&script->hooks);
    collector_wrap_library(lua);
    files_wrap_library(lua);
    process_wide_wrap_library(lua);
    trace_wrap_library(lua);
    search_beside(lua, script->file, "path", "FOLDER/?.lua;FOLDER/?/init.lua;");
    search_beside(lua, script->file, "cpath", "FOLDER/?.so;");
    lua_getglobal(lua, "math");
    lua_getfield(lua, -1, "randomseed");
    script->randomseed = luaL_ref(lua, LUA_REGISTRYINDEX);
    lua_pop(lua, 1);
}

/* Takes the table on top of the stack. */
static bool register_jobs(const struct script *script)
{
    lua_State *lua = script->lua;
    const char *section = script->settings.section->name;
    if (!lua_istable(lua, -1))
        return build_fail("[lua:%s]: %s must return a table of job functions, and returned %s",
                          section, script->file, luaL_typename(lua, -1));
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        if (lua_type(lua, -2) != LUA_TSTRING ||
            strlen(lua_tostring(lua, -2)) != lua_rawlen(lua, -2))
            return build_fail("[lua:%s]: %s returned a job without a name; write "
                              "return { name = function }",
                              section, script->file);
        const char *name = lua_tostring(lua, -2);
        if (!lua_isfunction(lua, -1))
            return build_fail("[lua:%s]: the job \"%s\" of %s is a %s, and must be a function",
                              section, name, script->file, luaL_typename(lua, -1));
        struct script_job *target = buffer_must(malloc(sizeof *target));
        *target = (struct script_job){lua, luaL_ref(lua, LUA_REGISTRYINDEX)};
        struct job_type type = {
            .name = name, .run = run_job, .context = target, .log_stack = log_stack};
        if (!job_register(&type))
            return false;
    }
    lua_pop(lua, 1);
    return true;
}

/* math.randomseed() with no arguments would give the same numbers to workers of the same second. */
static bool reseed(void *context)
{
    const struct script *script = context;
    lua_Integer seed[2];
    if (TEMP_FAILURE_RETRY(getrandom(seed, sizeof seed, 0)) != sizeof seed)
        return build_fail("cannot seed Lua's random numbers: %s", strerror(errno));
    lua_rawgeti(script->lua, LUA_REGISTRYINDEX, script->randomseed);
    lua_pushinteger(script->lua, seed[0]);
    lua_pushinteger(script->lua, seed[1]);
    lua_call(script->lua, 2, 0);
    return true;
}

static bool freeze(void *lua)
{
    collector_freeze(lua);
    return true;
}

static bool close_pipes(void *lua)
{
    files_close_pipes(lua);
    return true;
}

/* Leaves the script's result, or its error, on the stack. */
static bool run_script(struct script *script)
{
    lua_State *lua = script->lua;
    script->hooks.loading = true;
    locales_enter_plain();
    bool succeeded =
        luaL_loadfile(lua, script->file) == LUA_OK && lua_pcall(lua, 0, 1, HANDLER) == LUA_OK;
    locales_leave_plain();
    script->hooks.loading = false;
    return succeeded;
}

static const char *path_from(const char *folder, const char *path)
{
    const char *rest = path_below(path, folder);
    return rest && *rest ? rest + 1 : path;
}

static bool build(struct script *script, const struct conf *conf, const struct conf_plugin *section)
{
    build_step("lua", section->name);
    lua_State *lua = collector_new_state();
    *script = (struct script){
        .lua = lua,
        .file = path_from(conf->folder, section->path),
        .settings = settings_open(section),
        .hooks = {.lua = lua, .section = section->name},
    };
    lua_atpanic(lua, panic);
    open_libraries(script);
    lua_pushcfunction(lua, trace_locate_error);
    /* The script's own hooks run after `reseed`, and before `close_pipes` and `freeze`. */
    build_add_hook(BUILD_WORKER_START, reseed, script);
    build_add_hook(BUILD_WORKER_EXIT, close_pipes, lua);
    if (!run_script(script))
        return build_fail("[lua:%s]: %s", section->name, lua_tostring(lua, -1));
    if (!register_jobs(script))
        return false;

    settings_warn_of_unread(&script->settings, conf, "lua");
    build_add_hook(BUILD_BEFORE_FREEZE, freeze, lua);
    return true;
}

bool lua_build_all(const struct conf *conf)
{
    scripts = buffer_must(calloc(conf->script_count + 1, sizeof *scripts));
    for (size_t i = 0; i < conf->script_count; i++)
        if (!build(&scripts[i], conf, &conf->scripts[i]))
            return false;
    return true;
}
