#include "daemon/runtimes/lua/intern.h"

#include "ipc/buffer.h"

#include <stdlib.h>

/* Adds a string that is garbage at once, and that this process has not added before. */
static void add_string(lua_State *lua)
{
    static int serial;
    lua_pushfstring(lua, "\x01 brood probe %d", ++serial);
    lua_pop(lua, 1);
}

static bool counted_one_more(const struct intern_table *before, const struct intern_table *after)
{
    return before->buckets && after->buckets == before->buckets && after->size == before->size &&
           before->count > 0 && before->count < before->size && after->count == before->count + 1 &&
           (before->size & (before->size - 1)) == 0;
}

struct intern_table *intern_find(lua_State *lua, void *block, size_t block_size)
{
    char *before = memcpy(buffer_must(malloc(block_size)), block, block_size);
    add_string(lua);

    struct intern_table *found = NULL;
    size_t matches = 0;
    for (size_t at = 0; at + sizeof *found <= block_size; at += _Alignof(struct intern_table)) {
        struct intern_table *candidate = (struct intern_table *)((char *)block + at);
        if (counted_one_more((struct intern_table *)(before + at), candidate)) {
            found = candidate;
            matches++;
        }
    }
    free(before);
    return matches == 1 ? found : NULL;
}

void intern_fit(struct intern_table *table, lua_State *lua, size_t least, size_t most)
{
    for (size_t bytes = intern_bytes(table); bytes > most; bytes /= 2) {
        table->count = 0;
        lua_gc(lua, LUA_GCSTEP, 0);
    }
    for (size_t bytes = intern_bytes(table); bytes < least; bytes *= 2) {
        table->count = table->size;
        add_string(lua);
    }
    intern_hold(table, false);
}
