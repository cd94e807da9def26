#include "daemon/util/temporaries.h"

#include "daemon/util/process.h"
#include "ipc/message.h"

#include <ftw.h>
#include <stdio.h>

enum { OPEN_FOLDERS = 8 };

void temporaries_hand_over(const char *path)
{
    /* A path that is cut could name another folder. */
    if (*path == '/' && strlen(path) < MESSAGE_TEXT_MAX - 1)
        message_send(PROCESS_SOCKET_FD, (struct message){.type = MESSAGE_TEMPORARY}, path, NULL);
}

void temporaries_add(struct temporaries *list, const char *path)
{
    buffer_try_append(&list->paths, path, strlen(path) + 1);
}

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    remove(path);
    return 0;
}

void temporaries_remove(const char *path)
{
    nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void temporaries_remove_all(struct temporaries *list)
{
    const struct buffer *paths = &list->paths;
    for (size_t at = 0; at < buffer_size(paths); at += strlen(paths->data + at) + 1)
        temporaries_remove(paths->data + at);
    buffer_free(&list->paths);
}
