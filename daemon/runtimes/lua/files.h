/* Closes the files that a script leaves to the collector, where minor collections cannot: those
 * that lived long enough to become old, and pipes that are still open when the worker retires. */
#pragma once

#include <lua.h>

/* Replaces the functions of `io` that open a file with ones that keep a list of them. */
void files_wrap_library(lua_State *lua);

/* Frees descriptors if they are running short, and is otherwise one test. It raises no error. */
void files_make_room(lua_State *lua);

/* Closes each pipe that this worker writes to, and so waits until its program has ended. */
void files_close_pipes(lua_State *lua);
