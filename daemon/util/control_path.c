#include "daemon/util/control_path.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* No variable of the environment takes part, since a shell, cron and a service each have their own.
 */
static bool derive(const char *real_path, struct control_path *path)
{
    struct stat folder;
    size_t size = (size_t)snprintf(path->text, sizeof path->text, "/tmp/brood-%u", geteuid());
    if ((mkdir(path->text, 0700) < 0 && errno != EEXIST) || lstat(path->text, &folder) < 0)
        return false;
    if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() || (folder.st_mode & 077)) {
        errno = EACCES;
        return false;
    }
    snprintf(path->text + size, sizeof path->text - size, "/%016" PRIx64 ".sock",
             (uint64_t)XXH64(real_path, strlen(real_path), 0));
    return true;
}

bool control_path_default(const char *ini_path, struct control_path *path)
{
    char real[PATH_MAX];
    return realpath(ini_path, real) ? derive(real, path) : control_path_alias(ini_path, path);
}

bool control_path_alias(const char *ini_path, struct control_path *path)
{
    char copy[PATH_MAX], folder[PATH_MAX], whole[2 * PATH_MAX];
    snprintf(copy, sizeof copy, "%s", ini_path);
    if (!realpath(dirname(copy), folder))
        folder[0] = '\0';
    snprintf(copy, sizeof copy, "%s", ini_path);
    snprintf(whole, sizeof whole, "%s/%s", strcmp(folder, "/") ? folder : "", basename(copy));
    return derive(whole, path);
}
