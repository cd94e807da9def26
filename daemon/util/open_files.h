/* This process's own descriptors, as /proc/self/fd shows them. */
#pragma once

#include <stdbool.h>

/* Calls `visit` for each descriptor until it returns false. Returns whether every call has returned
 * true; if the descriptors cannot be listed, false with errno set. */
bool open_files_each(bool (*visit)(int fd, void *context), void *context);

/* Opens the file behind `fd` once more, even if it has been renamed or removed. Unlike a copy from
 * dup, the new descriptor has a position and a mode of its own. It is close-on-exec, and starts at
 * the beginning of the file. Returns -1 with errno set on failure. */
int open_files_reopen(int fd, int flags);
