/* The hooks of a script: brood.before_freeze, brood.on_worker_start and brood.on_worker_exit. */
#pragma once

#include <lua.h>
#include <stdbool.h>

struct hooks {
    lua_State *lua;      /* the main thread */
    const char *section; /* for messages */
    bool loading;        /* hooks are added only while the script's main chunk runs */
};

/* Adds the functions to the global `brood`. `hooks` must last as long as the state. */
void hooks_open(struct hooks *hooks);
