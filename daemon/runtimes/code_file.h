/* A sealed file in memory that takes over mappings of loaded libraries, at the same addresses.
 * pin.c uses one to free a library from its file, and pages.c to pack many into huge pages. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns a new, empty file that may grow to `size`, or -1 with errno set. That is EFBIG if the
 * limit on file size is lower, since it holds for files in memory too. */
int code_file_create(const char *name, size_t size);

/* Whether no other thread exists, which could write to memory while it is taken over. */
bool code_file_is_only_thread(void);

/* Copies the memory into the file at `offset`, and maps that copy in its place. Nothing may write
 * to the memory meanwhile. `flags` is further flags for mmap. False with errno set. */
bool code_file_take_over(int file, off_t offset, char *start, size_t size, int protection,
                         int flags);

/* Forbids any further change. False with errno set. */
bool code_file_seal(int file);
