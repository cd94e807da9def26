/* Who started a process: the build, a worker, or a worker's program. Its parent, its group and its
 * session cannot tell, since a process may leave all three. So the answer is kept in the soft
 * RLIMIT_LOCKS, which every descendant inherits and which Linux has not enforced since 2.4. */
#pragma once

#include <sys/types.h>

enum lineage_role { LINEAGE_UNKNOWN, LINEAGE_BUILD, LINEAGE_WORKER, LINEAGE_PROGRAM };

struct lineage {
    enum lineage_role role;
    pid_t founder; /* the master or the worker; 0 if the hard limit left no room for it */
};

/* Makes this process the founder of a lineage, to which all that it starts from now on belongs. */
void lineage_mark(enum lineage_role role);

struct lineage lineage_of(pid_t pid);
