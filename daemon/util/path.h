/* Compares paths as text, without looking at any file. */
#pragma once

#include <string.h>

/* What follows `folder` in `path`: the rest from its slash on, or "" for the folder itself. NULL if
 * the path lies elsewhere. Only the root may end with a slash. */
static inline const char *path_below(const char *path, const char *folder)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && (!path[size] || path[size] == '/') ? path + size
                                                                                  : NULL;
}
