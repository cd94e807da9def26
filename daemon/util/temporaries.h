/* The temporary files and folders that a build has made and would have removed at its exit. A
 * master never exits in that way, so whoever has started it removes them when it has gone. */
#pragma once

#include "ipc/buffer.h"

/* In a master: tells whoever has started it of one, by its absolute path. */
void temporaries_hand_over(const char *path);

/* Removes a file, or a folder with all that is in it. It follows no link. */
void temporaries_remove(const char *path);

/* All zeros is an empty list. */
struct temporaries {
    struct buffer paths; /* each with a NUL */
};

/* A path that there is no memory for is forgotten. */
void temporaries_add(struct temporaries *list, const char *path);

/* Removes each, and empties the list. */
void temporaries_remove_all(struct temporaries *list);
