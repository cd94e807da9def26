#include "daemon/worker/scratch.h"

#include "daemon/runtimes/build.h"
#include "daemon/util/temporaries.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char *parent;
static char own[PATH_MAX];

static bool is_wanted(const struct conf_pool *pool)
{
    return pool->sandbox_scratch || pool->sandbox == CONF_SANDBOX_LEARN;
}

bool scratch_prepare(const struct conf_pool *pool)
{
    if (parent || !is_wanted(pool))
        return true;
    const char *folder = getenv("TMPDIR") ?: "/tmp";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/brood-scratch-XXXXXX", folder);
    if (!mkdtemp(path) || !(parent = realpath(path, NULL)))
        return build_fail("cannot make scratch folders for [pool:%s] under %s: %s; set TMPDIR",
                          pool->name, folder, strerror(errno));
    temporaries_hand_over(parent);
    return true;
}

void scratch_remove(pid_t worker)
{
    if (!parent)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", parent, worker);
    temporaries_remove(path);
}

bool scratch_make(const struct conf_pool *pool)
{
    if (!is_wanted(pool))
        return true;
    snprintf(own, sizeof own, "%s/%d", parent, getpid());
    /* A cleaner of /tmp may have removed the parent while it was empty. */
    struct stat status;
    mkdir(parent, 0700);
    if (lstat(parent, &status) == 0 && status.st_uid != geteuid())
        return build_fail("%s, which holds the scratch folders, is now another user's", parent);
    if (mkdir(own, 0700) < 0 || setenv("TMPDIR", own, true) < 0)
        return build_fail("cannot make the scratch folder %s: %s", own, strerror(errno));
    return true;
}

const char *scratch_path(void)
{
    return *own ? own : NULL;
}
