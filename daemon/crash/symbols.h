/* Which file and function an address of code belongs to. */
#pragma once

#include <stdint.h>

struct symbols_place {
    const char *file;     /* without its folder; NULL outside every known file */
    uintptr_t offset;     /* the address as that file has it, which is what addr2line takes */
    const char *function; /* NULL where the file has no symbol */
};

/* Copies the function names of each file that has been loaded since the last call, so that it may
 * be replaced on disk. */
void symbols_load(void);

/* Safe in a signal handler. */
struct symbols_place symbols_find(uintptr_t address);
