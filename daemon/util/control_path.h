/* Where a daemon's control socket is by default: in a folder that is private to the user, under a
 * name derived from the ini file's real path.
 *
 * A daemon whose `control` is elsewhere leaves a link at that name, so that commands find it
 * whatever has happened to the file since. */
#pragma once

#include <stdbool.h>

struct control_path {
    char text[64];
};

/* Makes the folder if need be. False, with errno set, when it is not the user's alone. */
bool control_path_default(const char *ini_path, struct control_path *path);

/* The same, but by the ini file's own name even where that is a link, whose target may change. */
bool control_path_alias(const char *ini_path, struct control_path *path);
