#include "daemon/runtimes/lua/collector.h"

#include "daemon/runtimes/lua/intern.h"
#include "daemon/runtimes/lua/release.h"
#include "daemon/util/clock.h"
#include "daemon/util/log.h"
#include "ipc/buffer.h"

#include <lauxlib.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    BIG_STATE = 16 << 20, /* a worker may copy a smaller one to collect it fully */
    MIN_YOUNG_BYTES = 256 << 10,
    YOUNG_BYTES_PER_NS = 2, /* of marking, which keeps it to about a tenth of a busy job's time */
    /* What a worker's garbage costs it, as shares of a big state's size: */
    MOST_YOUNG_SHARE = 128,       /* up to 1/128 for the young objects, */
    LEAST_INTERN_SHARE = 256,     /* and from 1/256 */
    MOST_INTERN_SHARE = 25,       /* to 1/25 for its copy of the intern table. */
    AMPLE_INTERN_BYTES = 1 << 20, /* for the young strings of any worker */
    /* The table may grow when the worker's own data is so many times its size. That much could
     * make each chain eight strings longer. */
    INTERN_GROWTH_FACTOR = 32,
    /* A job that keeps what it makes may grow by this share of a big state, up to a limit, before
     * a second collection makes its data old. */
    HOARD_SHARE = 32,
    MOST_HOARD_BYTES = 16 << 20,
    USERDATA_PER_CHECK = 16, /* how many are made between two counts of the descriptors */
};

/* How far the running job has come with the collector. */
enum job_phase {
    UNCOLLECTED,   /* no collection has run within it */
    COLLECTED,     /* one has */
    HOARDING,      /* much survived that one, so the next is put off */
    PAST_HOARDING, /* the one that was put off has run too */
};

struct collector {
    lua_State *lua;
    bool is_steered;  /* the allocator starts collections; otherwise Lua paces them within a job */
    size_t bytes;     /* that Lua has allocated and not freed */
    size_t due_bytes; /* at which the next collection is due */
    size_t young_bytes;  /* the least gap between collections */
    uint64_t asked_ns;   /* when one was asked for; 0 once it has begun to free */
    size_t frozen_bytes; /* 0 until the freeze */
    enum job_phase phase;
    size_t settled_bytes;  /* what the last collection between jobs left */
    size_t survived_bytes; /* what the last one within a job left */
    bool big;              /* it was BIG_STATE or more at the freeze */
    void *first_block;     /* has the lua_State, and somewhere in it the intern table's header */
    size_t first_size;
    struct intern_table *interned;
    size_t held_bytes; /* up to which the intern table keeps its size; 0 when Lua decides alone */
    unsigned userdata_count;
    struct descriptors descriptors;
    struct collector *next;
};

/* A lua_State points into the middle of its block, so a leak checker would take that block for
 * lost. This list keeps a pointer to the start of each. */
static struct collector *volatile collectors;

static struct collector *collector_of(lua_State *lua)
{
    void *collector;
    lua_getallocf(lua, &collector);
    return collector;
}

/* What survives two minor collections is old, and stays until a full one. The gap between them
 * therefore grows with what the worker holds, until it outlasts a job's temporary data. */
static size_t gap_after(const struct collector *collector, size_t bytes)
{
    size_t own_bytes = bytes - MIN(bytes, collector->frozen_bytes);
    size_t hoard_bytes = MIN(MOST_HOARD_BYTES, collector->frozen_bytes / HOARD_SHARE);
    return MAX(MAX(collector->young_bytes, own_bytes),
               collector->phase == HOARDING ? hoard_bytes : 0);
}

static size_t next_due(const struct collector *collector)
{
    return collector->bytes + gap_after(collector, collector->bytes);
}

/* Whether so much of what the job made has survived its first collection that the second should be
 * put off. One that is due because descriptors are short (due_bytes is 0) cannot wait. */
static bool begins_hoarding(const struct collector *collector)
{
    return collector->big && collector->phase == COLLECTED && collector->due_bytes &&
           collector->survived_bytes > collector->settled_bytes + collector->young_bytes / 8;
}

/* Restarting the collector only clears its credit, so it is safe inside an allocation. Lua then
 * collects at its next safe point, in whichever coroutine runs. It refuses during a finalizer. */
static void after_growing(struct collector *collector)
{
    if (collector->bytes <= collector->due_bytes)
        return;
    if (begins_hoarding(collector)) {
        collector->phase = HOARDING;
    } else if (lua_gc(collector->lua, LUA_GCRESTART) == 0) {
        collector->phase = collector->phase >= HOARDING ? PAST_HOARDING : COLLECTED;
        collector->survived_bytes = collector->bytes;
        collector->asked_ns = clock_ns();
    } else {
        return;
    }
    collector->due_bytes = next_due(collector);
}

/* A short gap keeps the young objects in the cache. But a collection marks the whole of each old
 * table that a job has changed, so the gap follows the time that it takes before it frees. */
static void after_shrinking(struct collector *collector)
{
    if (collector->asked_ns) {
        uint64_t wanted = YOUNG_BYTES_PER_NS * (clock_ns() - collector->asked_ns);
        /* One slow collection may only mean that the worker was preempted. */
        wanted = MIN(wanted, 2 * collector->young_bytes);
        collector->young_bytes =
            MAX(MIN_YOUNG_BYTES, MIN(wanted, collector->frozen_bytes / MOST_YOUNG_SHARE));
        collector->due_bytes = SIZE_MAX;
        collector->asked_ns = 0;
    }
    collector->survived_bytes = MIN(collector->survived_bytes, collector->bytes);
    size_t due = next_due(collector);
    if (due < collector->due_bytes)
        collector->due_bytes = due;
}

/* Whatever owns a descriptor in Lua is a userdata, so a job that makes none pays nothing. */
static void after_new_userdata(struct collector *collector)
{
    if (++collector->userdata_count % USERDATA_PER_CHECK != 0 ||
        !descriptors_check(&collector->descriptors))
        return;
    if (collector->is_steered)
        collector->due_bytes = 0;
    else
        descriptors_ask_for_search(&collector->descriptors);
}

/* A lua_Alloc. Without a block, `old_size` is the type of the new object. */
static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct collector *collector = context;
    size_t released = block ? old_size : 0;
    void *result = NULL;
    if (size == 0)
        free(block);
    else if (!(result = block ? realloc(block, size) : malloc(size)))
        return NULL;

    collector->bytes += size - released;
    if (!block && old_size == LUA_TUSERDATA)
        after_new_userdata(collector);
    if (!collector->is_steered)
        return result;
    if (collector->held_bytes)
        intern_hold(collector->interned, collector->bytes > collector->held_bytes);
    if (collector->frozen_bytes && size > released) {
        after_growing(collector);
    } else if (collector->frozen_bytes) {
        after_shrinking(collector);
    } else if (!collector->first_block) {
        /* intern_find reads all of it, also what Lua never sets. */
        collector->first_block = result ? memset(result, 0, size) : NULL;
        collector->first_size = size;
    }
    return result;
}

lua_State *collector_new_state(void)
{
    struct collector *collector = buffer_must(calloc(1, sizeof *collector));
    collector->is_steered = release_is_tested();
    collector->descriptors = descriptors_watch();
    collector->next = collectors;
    collectors = collector;
    lua_State *lua = collector->lua = buffer_must(lua_newstate(allocate, collector));
    if (collector->is_steered) {
        lua_gc(lua, LUA_GCSTOP);
        collector->interned = intern_find(lua, collector->first_block, collector->first_size);
        lua_gc(lua, LUA_GCRESTART);
    }
    return lua;
}

static void log_untested_release(const struct collector *collector)
{
    log_print(collector->big ? LOG_WARNING : LOG_INFO,
              "brood is tested with Lua " RELEASE_TESTED ", and this is Lua %s, so it leaves Lua's "
              "internals alone: a worker that makes many strings may copy all short strings of the "
              "dataset, and descriptors that C libraries leave to the collector are freed later",
              release_name());
}

/* The multipliers say by how many percent the state may grow before Lua starts a minor and a full
 * collection. Full ones cannot be turned off, but at the largest multiplier, one comes only when a
 * worker holds ten times the state's size of its own. */
static void set_multipliers(const struct collector *collector)
{
    if (!collector->big)
        lua_gc(collector->lua, LUA_GCGEN, 50, 100);
    else
        lua_gc(collector->lua, LUA_GCGEN, collector->is_steered ? 100 : 1, 1000);
}

static void fit_intern_table(struct collector *collector)
{
    if (!collector->interned) {
        log_print(LOG_WARNING, "this build of Lua hides its table of strings, so workers that make "
                               "many strings will copy much of the dataset");
        return;
    }
    size_t data = collector->bytes - intern_bytes(collector->interned);
    intern_fit(collector->interned, collector->lua,
               MIN(AMPLE_INTERN_BYTES, data / LEAST_INTERN_SHARE),
               MAX(MIN_YOUNG_BYTES, data / MOST_INTERN_SHARE));
    collector->held_bytes =
        collector->bytes + INTERN_GROWTH_FACTOR * intern_bytes(collector->interned);
}

void collector_freeze(lua_State *lua)
{
    struct collector *collector = collector_of(lua);
    lua_gc(lua, LUA_GCSTOP);
    /* Entering generational mode is a full collection, which leaves every survivor old. */
    lua_gc(lua, LUA_GCINC, 0, 0, 0);
    lua_gc(lua, LUA_GCGEN, 0, 0);
    collector->big = collector->bytes >= BIG_STATE;
    if (!collector->is_steered)
        log_untested_release(collector);
    else if (collector->big)
        fit_intern_table(collector);
    set_multipliers(collector);
    collector->frozen_bytes = collector->settled_bytes = collector->bytes;
    collector->young_bytes = MIN_YOUNG_BYTES;
    collector->due_bytes = next_due(collector);
    /* The step gives the collector credit again, so that a new worker does not begin with one. */
    lua_gc(lua, LUA_GCRESTART);
    lua_gc(lua, LUA_GCSTEP, 0);
}

/* Between jobs nothing temporary is alive, so a collection there makes none of it old. */
void collector_begin_job(lua_State *lua)
{
    struct collector *collector = collector_of(lua);
    size_t settled = collector->settled_bytes;
    if (!collector->big)
        return;
    if (collector->phase != UNCOLLECTED ||
        collector->bytes > settled + gap_after(collector, settled)) {
        collector->asked_ns = clock_ns();
        lua_gc(lua, LUA_GCSTEP, 0);
        collector->asked_ns = 0;
        collector->phase = UNCOLLECTED;
        collector->settled_bytes = collector->bytes;
    }
    collector->due_bytes = collector->bytes + gap_after(collector, collector->settled_bytes);
}

bool collector_is_frozen(lua_State *lua)
{
    return collector_of(lua)->frozen_bytes;
}

bool collector_is_big(lua_State *lua)
{
    return collector_of(lua)->big;
}

struct descriptors *collector_descriptors(lua_State *lua)
{
    return &collector_of(lua)->descriptors;
}

/* The upvalue is the library's own function. */
static int collect_garbage(lua_State *lua)
{
    enum { COLLECT, STEP, COUNT, IS_RUNNING, INCREMENTAL, GENERATIONAL };
    static const char *const options[] = {"collect",     "step",         "count", "isrunning",
                                          "incremental", "generational", "stop",  "restart",
                                          "setpause",    "setstepmul",   NULL};
    const struct collector *collector = collector_of(lua);
    int option = luaL_checkoption(lua, 1, options[COLLECT], options);
    if (!collector->frozen_bytes || option == COUNT || option == IS_RUNNING ||
        (option == COLLECT && !collector->big))
        return lua_tocfunction(lua, lua_upvalueindex(1))(lua);

    if (option == COLLECT || option == STEP)
        lua_gc(lua, LUA_GCSTEP, 0);
    if (option == STEP)
        lua_pushboolean(lua, true);
    else if (option == INCREMENTAL || option == GENERATIONAL)
        lua_pushstring(lua, options[GENERATIONAL]);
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
