/* How a command finds the daemon of an ini file, whatever has happened to the file since.
 *
 * The file has a name for each link on its path, and one for its real path. A daemon can be reached
 * under each name in two places, since either can be out of reach:
 *
 * - A socket, or a link to `control`, in the user's folder in /tmp. Another user may have taken the
 *   folder's name, a cleaner may empty it, and a service may have a /tmp of its own.
 * - An abstract socket, which is seen only within its network namespace. Its address ends in random
 *   digits, so that nobody can take it first. Anybody can connect to it or make one like it, so
 *   both sides must check who their peer is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { CONTROL_PATH_MAX_NAMES = 8 };

/* From the path as it is written to the real path, which is always the last. */
struct control_names {
    uint64_t list[CONTROL_PATH_MAX_NAMES];
    size_t count;
};

struct control_path {
    char text[64];
};

/* A relative `ini_path` starts from `folder`, or from the working directory if that is NULL. */
struct control_names control_path_names(const char *ini_path, const char *folder);

/* Makes the user's folder if need be. False, with errno set, when it is not the user's alone. */
bool control_path_in_folder(uint64_t name, struct control_path *path);

/* Listens on a new abstract socket, as unix_socket_listen does on a file. */
int control_path_listen(uint64_t name);

/* A connection to a daemon under this name, or -1. Outside the user's own folder, only a process
 * whose user `is_trusted` counts as one. */
int control_path_connect(uint64_t name, bool (*is_trusted)(uid_t user, void *context),
                         void *context);
