/* Where a script is: the file and line of an error, and the stack of a slow job. */
#pragma once

#include <lua.h>

/* A message handler for lua_pcall. It makes any error a string that has a file and line, and logs
 * that of a job with its traceback. */
int trace_locate_error(lua_State *lua);

/* Replaces coroutine.resume and coroutine.wrap with ones that note which coroutine is running. */
void trace_wrap_library(lua_State *lua);

/* Logs the stack of the running coroutine, if any, and then that of `lua`, the main thread. It only
 * reads, so it works in a signal handler, and while the job is stuck in a C function. */
void trace_log(lua_State *lua);
