/* Signal masks, for this process and for the programs that it starts. */
#pragma once

#include <signal.h>
#include <spawn.h>

/* Blocks or unblocks one signal in the calling thread, where `how` is SIG_BLOCK or SIG_UNBLOCK.
 * Returns the set that holds only that signal. */
sigset_t signals_mask_one(int how, int number);

void signals_unblock_all(void);

/* Initializes `attributes` for a program that is to know nothing of this process's signals. It
 * blocks and ignores none, and leads a process group of its own. */
void signals_init_apart(posix_spawnattr_t *attributes);
