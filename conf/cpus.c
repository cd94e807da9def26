#include "conf/cpus.h"

#include <limits.h>
#include <sched.h>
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

/* In whole CPUs, rounded up; 0 for none. */
static unsigned long quota_of(const char *cgroup)
{
    char path[PATH_MAX + 32], line[PATH_MAX];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", cgroup);
    char *text = find_line(path, "", line);
    unsigned long quota = text ? strtoul(text, &text, 10) : 0;
    unsigned long period = quota ? strtoul(text, NULL, 10) : 0;
    return period ? (quota + period - 1) / period : 0;
}

unsigned cpus_usable(unsigned most)
{
    cpu_set_t sets[8];
    unsigned long count = 1;
    if (sched_getaffinity(0, sizeof sets, sets) == 0)
        count = (unsigned long)CPU_COUNT_S(sizeof sets, sets);

    char line[PATH_MAX];
    char *cgroup = find_line("/proc/self/cgroup", "0::", line);
    for (char *cut = cgroup ? strchr(cgroup, 0) : NULL; cut; cut = strrchr(cgroup, '/')) {
        *cut = 0;
        unsigned long quota = quota_of(cgroup);
        if (quota && quota < count)
            count = quota;
    }
    return count < most ? (unsigned)count : most;
}
