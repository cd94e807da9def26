/* The names of the jobs that exist, as the living generations' masters have reported them. Only
 * these get figures of their own, so no client can use those up with names that it makes up. */
#pragma once

#include "ipc/resp_request.h"

#include <sys/queue.h>

/* One generation's. All zeros is an empty one.
 *
 * tree != NULL  <=>  it is on the list that known_jobs_find searches */
struct known_jobs {
    LIST_ENTRY(known_jobs) in_all;
    void *tree; /* for tsearch */
};

/* A name that there is no memory for stays unknown. */
void known_jobs_add(struct known_jobs *jobs, const char *name);
void known_jobs_free(struct known_jobs *jobs);

/* The name as its job spells it, or NULL. */
const char *known_jobs_find(struct resp_string name);
