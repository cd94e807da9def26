/* A Lua value as a job's reply. */
#pragma once

#include "daemon/runtimes/job.h"

#include <lua.h>

/* Replies with the value on top of the stack, or fails the job if RESP cannot carry it. It runs no
 * metamethod and raises no error, but may leave more on the stack. */
void reply_from_lua(struct job *job, lua_State *lua);
