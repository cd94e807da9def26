#include "conf/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What follows `prefix` on the first line that begins with it, or NULL. */
static char *find_line(const char *path, const char *prefix, char line[PATH_MAX])
{
    FILE *file = fopen(path, "re");
    char *found = NULL;
    while (file && !found && fgets(line, PATH_MAX, file))
        if (strncmp(line, prefix, strlen(prefix)) == 0)
            found = line + strlen(prefix);
    if (file)
        fclose(file);
    if (found)
        found[strcspn(found, "\n")] = 0;
    return found;
}

/* A file that sets no limit says "max". */
static uint64_t read_limit(const char *cgroup, const char *name)
{
    char path[PATH_MAX + 64], line[PATH_MAX];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", cgroup, name);
    char *text = find_line(path, "", line);
    uint64_t amount = text ? strtoull(text, &text, 10) : 0;
    if (!amount)
        return UINT64_MAX;
    uint64_t period = strtoull(text, NULL, 10) ?: 1;
    return (amount + period - 1) / period;
}

uint64_t cgroup_limit(const char *name)
{
    uint64_t lowest = UINT64_MAX;
    char line[PATH_MAX];
    char *cgroup = find_line("/proc/self/cgroup", "0::", line);
    for (char *cut = cgroup ? strchr(cgroup, 0) : NULL; cut; cut = strrchr(cgroup, '/')) {
        *cut = 0;
        uint64_t limit = read_limit(cgroup, name);
        if (limit < lowest)
            lowest = limit;
    }
    return lowest;
}
