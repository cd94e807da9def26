#include "daemon/util/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

bool open_files_each(bool (*visit)(int fd, void *context), void *context)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return false;
    bool goes_on = true;
    for (const struct dirent *entry; goes_on && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        goes_on = entry->d_name[0] == '.' || fd == dirfd(folder) || visit(fd, context);
    }
    closedir(folder);
    return goes_on;
}

int open_files_reopen(int fd, int flags)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    /* F_GETFL reports these two, which would make a new file and refuse the link in /proc. */
    return open(path, (flags & ~(O_TMPFILE | O_NOFOLLOW)) | O_CLOEXEC);
}
