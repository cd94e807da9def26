/* Makes loaded libraries independent of their files.
 *
 * Writing to a library's file changes the code of every process that has mapped it, and truncating
 * it, as `cp` does, even discards their private copies of its data. So the mappings are moved into
 * a sealed memory file, at the same addresses. The dynamic linker still has the original's path,
 * and with it so do $ORIGIN, dladdr and gdb. The function names for stack traces are copied too. */
#pragma once

/* Moves each library that has been loaded since the last call, except those that a package manager
 * replaces by renaming: in or below the C library's folder, brood's own, or a trusted one. One that
 * cannot be moved is named in the log. Nothing is moved while another thread runs, since its writes
 * could be lost. */
void pin_libraries(void);

void pin_trust_folder(const char *folder);

/* Leaves every library mapped from its file, where tools look for its symbols. */
void pin_turn_off(void);
