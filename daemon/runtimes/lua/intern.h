/* Controls the size of the hash table in which Lua interns its short strings.
 *
 * The table is shared like the rest of a state, and unshares it in two ways. Each new string copies
 * the page of its bucket, so a worker soon owns the whole table, which can be a fifth of the state.
 * And a resize writes to every short string.
 *
 * Lua doubles the table when a new string finds `count >= size`, and halves it when a collection
 * finds `count < size / 4`. It has no other use for `count`, and no call to set it, so this is the
 * one place that writes to something private to Lua. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* The layout of Lua's `stringtable`. */
struct intern_table {
    void **buckets;
    int count, size;
};

/* Finds the table by its behaviour in `block`, the first that a new state allocated. NULL if
 * nothing there behaves like it. The collector must be stopped. */
struct intern_table *intern_find(lua_State *lua, void *block, size_t block_size);

/* Has Lua resize the table until it takes from `least` to `most` bytes, where most >= 2 * least.
 * The collector must be generational, and stopped. */
void intern_fit(struct intern_table *table, lua_State *lua, size_t least, size_t most);

static inline size_t intern_bytes(const struct intern_table *table)
{
    return (size_t)table->size * sizeof *table->buckets;
}

/* Called for each string that comes or goes, it keeps the table from shrinking, and from growing
 * unless it may. */
static inline void intern_hold(struct intern_table *table, bool may_grow)
{
    if (!may_grow || table->count < table->size / 2)
        table->count = table->size / 2;
}
