#include "daemon/runtimes/lua/library.h"

#include "daemon/runtimes/build.h"
#include "daemon/runtimes/rows.h"
#include "daemon/util/log.h"

#include <lauxlib.h>
#include <stdio.h>
#include <string.h>

static struct settings *own_settings(lua_State *lua)
{
    return lua_touserdata(lua, lua_upvalueindex(1));
}

static struct resp_string check_string(lua_State *lua, int index)
{
    struct resp_string text;
    text.bytes = luaL_checklstring(lua, index, &text.size);
    return text;
}

static void check_fault(lua_State *lua, const struct rows_fault *fault)
{
    if (fault->cause)
        luaL_error(lua, "%s", fault->text);
}

static const struct table *check_table(lua_State *lua)
{
    struct rows_fault fault;
    const struct table *table = rows_table(check_string(lua, 1), &fault);
    check_fault(lua, &fault);
    return table;
}

static int push_row(lua_State *lua, const struct table *table, const struct table_row *row)
{
    if (!row) {
        lua_pushnil(lua);
        return 1;
    }
    size_t columns = table_column_count(table);
    lua_createtable(lua, 0, (int)columns);
    for (size_t column = 0; column < columns; column++) {
        struct resp_string cell = table_cell(table, row, column);
        if (!cell.bytes)
            continue;
        struct resp_string name = table_column_name(table, column);
        lua_pushlstring(lua, name.bytes, name.size);
        lua_pushlstring(lua, cell.bytes, cell.size);
        lua_rawset(lua, -3);
    }
    return 1;
}

static int find_row(lua_State *lua)
{
    const struct table *table = check_table(lua);
    struct rows_fault fault;
    const struct table_row *row = rows_first(table, check_string(lua, 2), &fault);
    check_fault(lua, &fault);
    return push_row(lua, table, row);
}

/* The upvalues are the table and the row to give next. */
static int next_row(lua_State *lua)
{
    const struct table *table = lua_touserdata(lua, lua_upvalueindex(1));
    const struct table_row *row = lua_touserdata(lua, lua_upvalueindex(2));
    if (row) {
        lua_pushlightuserdata(lua, (void *)table_next_row(table, row));
        lua_replace(lua, lua_upvalueindex(2));
    }
    return push_row(lua, table, row);
}

/* The rows of one key, as a userdata. */
struct selection {
    const struct table *table;
    size_t next, count;
    const struct table_row *rows[];
};

/* The upvalue is the selection. */
static int next_selected_row(lua_State *lua)
{
    struct selection *selection = lua_touserdata(lua, lua_upvalueindex(1));
    return push_row(lua, selection->table,
                    selection->next < selection->count ? selection->rows[selection->next++] : NULL);
}

static int iterate_key(lua_State *lua, const struct table *table, struct resp_string key)
{
    enum { USUAL_COUNT = 8 };
    for (size_t capacity = USUAL_COUNT;;) {
        struct rows_fault fault;
        struct selection *selection =
            lua_newuserdatauv(lua, sizeof *selection + capacity * sizeof(void *), 0);
        *selection = (struct selection){.table = table};
        selection->count = rows_of_key(table, key, selection->rows, capacity, &fault);
        check_fault(lua, &fault);
        if (selection->count <= capacity)
            break;
        capacity = selection->count;
    }
    lua_pushcclosure(lua, next_selected_row, 1);
    return 1;
}

/* A nil key is an error, so that a job's missing argument does not select every row. */
static int iterate_rows(lua_State *lua)
{
    const struct table *table = check_table(lua);
    if (!lua_isnone(lua, 2))
        return iterate_key(lua, table, check_string(lua, 2));
    lua_pushlightuserdata(lua, (void *)table);
    lua_pushlightuserdata(lua, (void *)table_next_row(table, NULL));
    lua_pushcclosure(lua, next_row, 2);
    return 1;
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

/* Logs the first `count` arguments as one line. */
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
    /* A NUL would end the line early. */
    for (size_t i = 0; i < luaL_bufflen(&line); i++)
        if (!luaL_buffaddr(&line)[i])
            luaL_buffaddr(&line)[i] = ' ';
    luaL_pushresult(&line);
    log_print(priority, "[lua:%s]: %s", own_settings(lua)->section->name, lua_tostring(lua, -1));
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
        {"row", find_row},         {"rows", iterate_rows},
        {"setting", read_setting}, {"progress", report_progress},
        {"log", log_at_level},     {NULL, NULL},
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
