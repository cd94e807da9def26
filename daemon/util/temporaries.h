/* The temporary files and folders that a build has made and would have removed at its exit. A
 * master never exits in that way, so whoever has started it removes them when it has gone. */
#pragma once

#include "ipc/buffer.h"

/* All zeros is an empty list. */
struct temporaries {
    struct buffer paths; /* each with a NUL */
};

/* A path that there is no memory for is forgotten. */
void temporaries_add(struct temporaries *list, const char *path);

/* Removes each, with all that is in it, and empties the list. It follows no link. */
void temporaries_remove_all(struct temporaries *list);
