/* brood.takes_file, which marks a job that wants a client's file as a Lua file. As a string, a
 * large one would have to be copied. */
#pragma once

#include "daemon/runtimes/job.h"

#include <lua.h>

/* Adds it to the global table `brood`. */
void streams_open_library(lua_State *lua);

/* Pushes the arguments of a job that has a file, for the function on top of the stack. */
void streams_push_arguments(lua_State *lua, const struct job *job);

/* After that job: closes its Lua file, if it was given one. */
void streams_end_job(lua_State *lua);
