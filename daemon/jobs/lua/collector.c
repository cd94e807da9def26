#include "daemon/jobs/lua/collector.h"

#include "allocator/heap.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BIG_STATE = 16 << 20, /* a worker may copy a smaller one to collect it fully */
    MIN_YOUNG_BYTES = 256 << 10,
    YOUNG_SHARE = 128, /* the young objects may take 1/128 of the state's size */
    MIN_YOUNG_STRINGS = 256,
    MIN_DIRTY_BYTES = 1 << 20,
    DIRTY_SHARE = 40,        /* and copied pages of the intern table 1/40 */
    SHORT_STRING_BLOCK = 72, /* no interned string takes more */
    STRING_MARK = _Alignof(max_align_t) / 2,
};

/* Lua interns short strings in one hash table, which is shared like the rest of the state. A new
 * string copies the page of its bucket; when the string is collected, the page holds the frozen
 * bytes again and can be given back. Resizing the table would write to every string. */
struct intern_table {
    void *buckets;
    size_t size;
    size_t dirty_pages; /* how many may be private at a time; 0 when all may */
    size_t additions;   /* since pages were last given back */
};

struct collector {
    lua_State *lua;
    bool frozen;
    size_t bytes, strings;             /* now; `strings` are the short ones made since the freeze */
    size_t bytes_limit, strings_limit; /* at which the next collection is due */
    size_t frozen_bytes, young_strings;
    struct intern_table interned;
};

static struct collector *collector_of(lua_State *lua)
{
    void *collector;
    lua_getallocf(lua, &collector);
    return collector;
}

/* What survives two minor collections is old, and stays until a full one. The gap between them
 * therefore grows with what the worker holds, until it outlasts a job's temporary data. */
static void set_limits(struct collector *collector)
{
    size_t own_bytes = collector->bytes - MIN(collector->bytes, collector->frozen_bytes);
    size_t young_bytes = MAX(MIN_YOUNG_BYTES, collector->frozen_bytes / YOUNG_SHARE);
    collector->bytes_limit = collector->bytes + MAX(young_bytes, own_bytes);
    collector->strings_limit =
        collector->strings + MAX(collector->young_strings, collector->strings);
}

/* Restarting the collector only clears its credit, so it is safe inside an allocation. Lua then
 * collects at its next safe point, in whichever coroutine is running. */
static void request_collection(struct collector *collector)
{
    if (lua_gc(collector->lua, LUA_GCRESTART) == 0)
        set_limits(collector);
}

/* Lua says what a block is for when it allocates it, but not when it frees it. So a worker's short
 * strings are marked by their address, STRING_MARK bytes past malloc's alignment. */
static void *allocate_string(struct collector *collector, size_t size)
{
    char *block = malloc(size + STRING_MARK);
    if (!block)
        return NULL;
    collector->interned.additions++;
    if (++collector->strings > collector->strings_limit)
        request_collection(collector);
    return block + STRING_MARK;
}

static void release(struct collector *collector, char *block, size_t size)
{
    collector->bytes -= size;
    /* Some allocators align the smallest blocks less strictly, but no string is that small. */
    if (size > STRING_MARK && ((uintptr_t)block & STRING_MARK)) {
        collector->strings--;
        block -= STRING_MARK;
    }
    free(block);
}

static void *resize(struct collector *collector, void *block, size_t old_size, size_t size)
{
    struct intern_table *interned = &collector->interned;
    bool is_interned = block == interned->buckets || (collector->lua && !interned->buckets);
    void *moved = realloc(block, size);
    if (!moved)
        return NULL;
    collector->bytes -= old_size;
    if (is_interned)
        *interned = (struct intern_table){.buckets = moved, .size = size};
    return moved;
}

/* A lua_Alloc. Without a block, `old_size` is the type of the new object. */
static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct collector *collector = context;
    if (size == 0) {
        if (block)
            release(collector, block, old_size);
        return NULL;
    }
    if (block)
        block = resize(collector, block, old_size, size);
    else if (old_size == LUA_TSTRING && size <= SHORT_STRING_BLOCK && collector->frozen)
        block = allocate_string(collector, size);
    else
        block = malloc(size);
    if (block && (collector->bytes += size) > collector->bytes_limit)
        request_collection(collector);
    return block;
}

/* A string of its own for each number, which is garbage at once. */
static void intern_number(lua_State *lua, uint64_t number)
{
    uint64_t scattered = number * 0x9e3779b97f4a7c15;
    lua_pushlstring(lua, (const char *)&scattered, sizeof scattered);
    lua_pop(lua, 1);
}

lua_State *collector_new_state(void)
{
    struct collector *collector = calloc(1, sizeof *collector);
    if (!collector)
        return NULL;
    collector->bytes_limit = collector->strings_limit = SIZE_MAX;
    lua_State *lua = lua_newstate(allocate, collector);
    if (!lua) {
        free(collector);
        return NULL;
    }
    /* The intern table is the one block that new strings alone can cause to be resized. */
    lua_gc(lua, LUA_GCSTOP);
    collector->lua = lua;
    for (uint64_t i = 0; !collector->interned.buckets; i++)
        intern_number(lua, i);
    lua_gc(lua, LUA_GCRESTART);
    return lua;
}

static int after_collection(lua_State *lua);

/* Leaves an unreachable object, whose finalizer therefore runs at the end of the next collection.
 * It takes the metatable on top of the stack. */
static void plant_sentinel(lua_State *lua)
{
    lua_newuserdatauv(lua, 0, 0);
    lua_pushvalue(lua, -2);
    lua_setmetatable(lua, -2);
    /* Left in a dead slot, it could be marked with the frame that covers that slot next. */
    lua_copy(lua, -2, -1);
    lua_pop(lua, 2);
}

static int after_collection(lua_State *lua)
{
    struct collector *collector = collector_of(lua);
    struct intern_table *interned = &collector->interned;
    if (interned->dirty_pages && interned->additions >= interned->dirty_pages / 2) {
        heap_reshare(interned->buckets, interned->size);
        interned->additions = 0;
    }
    set_limits(collector);
    lua_getmetatable(lua, 1);
    plant_sentinel(lua);
    return 0;
}

/* Lua halves the table at a collection that finds it under a quarter full, and doubles it when it
 * is full. This leaves it between a quarter and three quarters full, and returns the sure room. */
static size_t settle_intern_table(struct collector *collector)
{
    size_t size;
    do {
        size = collector->interned.size;
        lua_gc(collector->lua, LUA_GCSTEP, 0);
    } while (collector->interned.size != size);

    size_t room = size / sizeof(void *) / 4;
    for (size_t i = 0; i < room && collector->interned.size == size; i++)
        intern_number(collector->lua, i);
    lua_gc(collector->lua, LUA_GCSTEP, 0);
    return room;
}

void collector_freeze(lua_State *lua)
{
    struct collector *collector = collector_of(lua);
    lua_gc(lua, LUA_GCSTOP);
    /* Entering generational mode is a full collection, which leaves every survivor old. */
    lua_gc(lua, LUA_GCINC, 0, 0, 0);
    lua_gc(lua, LUA_GCGEN, 0, 0);
    /* Full collections cannot be turned off. At the largest multiplier, one comes only when the
     * worker holds ten times the state's size of its own. */
    bool big = collector->bytes >= BIG_STATE;
    lua_gc(lua, LUA_GCGEN, big ? 100 : 50, big ? 1000 : 100);

    size_t young_strings = settle_intern_table(collector);
    size_t dirty_bytes = MAX(MIN_DIRTY_BYTES, collector->bytes / DIRTY_SHARE);
    if (collector->interned.size > dirty_bytes) {
        collector->interned.dirty_pages = dirty_bytes / (size_t)getpagesize();
        young_strings = MIN(young_strings, collector->interned.dirty_pages);
    }
    collector->young_strings = MAX(MIN_YOUNG_STRINGS, young_strings);
    collector->frozen_bytes = collector->bytes;
    collector->frozen = true;

    lua_createtable(lua, 0, 1);
    lua_pushcfunction(lua, after_collection);
    lua_setfield(lua, -2, "__gc");
    plant_sentinel(lua);
    /* The step gives the collector credit again, so that a new worker does not begin with one. */
    lua_gc(lua, LUA_GCRESTART);
    lua_gc(lua, LUA_GCSTEP, 0);
}

/* The upvalue is the library's own function. */
static int collect_garbage(lua_State *lua)
{
    const struct collector *collector = collector_of(lua);
    const char *option = luaL_optstring(lua, 1, "collect");
    bool asks = strcmp(option, "count") == 0 || strcmp(option, "isrunning") == 0;
    bool collects = strcmp(option, "collect") == 0;
    if (!collector->frozen || asks || (collects && collector->frozen_bytes < BIG_STATE))
        return lua_tocfunction(lua, lua_upvalueindex(1))(lua);

    if (collects || strcmp(option, "step") == 0)
        lua_gc(lua, LUA_GCSTEP, 0);
    if (strcmp(option, "step") == 0)
        lua_pushboolean(lua, true);
    else if (strcmp(option, "incremental") == 0 || strcmp(option, "generational") == 0)
        lua_pushliteral(lua, "generational");
    else
        lua_pushinteger(lua, 0);
    return 1;
}

void collector_wrap_library(lua_State *lua)
{
    lua_getglobal(lua, "collectgarbage");
    lua_pushcclosure(lua, collect_garbage, 1);
    lua_setglobal(lua, "collectgarbage");
}
