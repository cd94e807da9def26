/* Names a misuse or a corruption in one line, and aborts. */
#pragma once

#include "allocator/key.h"

#define FATAL __attribute__((cold, noreturn))

enum heap_use { USE_FREE, USE_REALLOC, USE_SIZE };

/* The line is `what`, followed by `address` unless that is null. */
FATAL void heap_die(const char *what, const void *address);
/* For a pointer that is not an allocated block: works out what it is. */
FATAL void heap_die_of_pointer(enum heap_use use, const void *pointer);
/* For a free slot whose link does not decode: works out whether another slot's was put there. */
FATAL void heap_die_of_link(const struct link_key *key, const void *slot);
