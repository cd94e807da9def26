/* What is left of a master that had to hand over to a forked copy of itself, because a heap cannot
 * be frozen under a running thread. The keeper stays the broker's child and the parent of what the
 * build has started, and it ends when the copy does, in the same way. */
#pragma once

#include <sys/types.h>

#define KEEPER_NAME "brood-keeper"

/* Turns this process into the keeper of `master`. The exec ends its threads and frees its memory.
 * Every signal must be blocked, so that only SIGKILL and the master's end can end the keeper.
 * It returns only when it fails, with errno set.
 */
void keeper_become(pid_t master);

/* Where the new program goes on. */
_Noreturn void keeper_main(pid_t master);
