#include "daemon/broker/sched/known_jobs.h"

#include "daemon/util/job_name.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static LIST_HEAD(, known_jobs) all;

static int compare(const void *one, const void *other)
{
    return strcasecmp(one, other);
}

void known_jobs_add(struct known_jobs *jobs, const char *name)
{
    bool was_empty = !jobs->tree;
    char *copy = strdup(name);
    char **kept = copy ? tsearch(copy, &jobs->tree, compare) : NULL;
    if (!kept || *kept != copy)
        free(copy);
    if (was_empty && jobs->tree)
        LIST_INSERT_HEAD(&all, jobs, in_all);
}

void known_jobs_free(struct known_jobs *jobs)
{
    if (jobs->tree)
        LIST_REMOVE(jobs, in_all);
    tdestroy(jobs->tree, free);
    jobs->tree = NULL;
}

const char *known_jobs_find(struct resp_string name)
{
    char key[JOB_NAME_MAX + 1];
    if (!name.size || name.size > JOB_NAME_MAX || memchr(name.bytes, '\0', name.size))
        return NULL;
    *(char *)mempcpy(key, name.bytes, name.size) = '\0';
    const struct known_jobs *jobs;
    LIST_FOREACH (jobs, &all, in_all) {
        char *const *found = tfind(key, &jobs->tree, compare);
        if (found)
            return *found;
    }
    return NULL;
}
