#include "daemon/runtimes/lua/tables.h"

#include "daemon/runtimes/table/table.h"

#include <lauxlib.h>

static struct resp_string check_string(lua_State *lua, int index)
{
    struct resp_string text;
    text.bytes = luaL_checklstring(lua, index, &text.size);
    return text;
}

static void check_key(lua_State *lua, const struct table *table, const char *fault)
{
    if (fault)
        luaL_error(lua, "bad key for the table \"%s\": %s", table_summarize(table).name, fault);
}

static const struct table *check_table(lua_State *lua)
{
    struct resp_string name = check_string(lua, 1);
    const struct table *table = table_named(name);
    if (!table)
        luaL_error(lua, "unknown table \"%s\"", name.bytes);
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
    const char *fault;
    const struct table_row *row = table_lookup(table, check_string(lua, 2), &fault);
    check_key(lua, table, fault);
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
        const char *fault;
        struct selection *selection =
            lua_newuserdatauv(lua, sizeof *selection + capacity * sizeof(void *), 0);
        *selection = (struct selection){.table = table};
        selection->count = table_lookup_rows(table, key, selection->rows, capacity, &fault);
        check_key(lua, table, fault);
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

void tables_open_library(lua_State *lua)
{
    static const luaL_Reg functions[] = {{"row", find_row}, {"rows", iterate_rows}, {NULL, NULL}};
    lua_getglobal(lua, "brood");
    luaL_setfuncs(lua, functions, 0);
    lua_pop(lua, 1);
}
