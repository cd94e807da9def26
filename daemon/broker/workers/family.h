/* The memory of a worker's family: the worker, its descendants, and those of them that their parent
 * has left behind. All of it is read from /proc.
 *
 * A glance is cheap, and counts too much: pages of the dataset that were only read, and pages that
 * a fork shares. Weighing counts each private page once, but the kernel walks page tables for it.
 */
#pragma once

#include "ipc/buffer.h"

#include <stdint.h>
#include <sys/types.h>

/* What all workers of one master have in common. All zeros is one that nothing is known of. */
struct inheritance {
    pid_t master;
    uint64_t anonymous;    /* bytes of the master, which each worker starts by sharing */
    struct buffer inodes;  /* of the master's shared memory, which is part of the dataset */
    struct buffer orphans; /* the processes that the master has adopted from workers' families */
    double orphans_listed_at;
};

/* Whether /proc shows the broker this child of its own, as it will the workers. */
bool family_is_visible(pid_t master);

/* `maps` is the built master's /proc/self/maps. False with errno set. */
bool family_learn_inheritance(struct inheritance *inheritance, pid_t master, int maps);
void family_forget_inheritance(struct inheritance *inheritance);

struct family_glance {
    uint64_t anonymous; /* of the worker alone, swap included */
    uint64_t resident;  /* anonymous and shared memory, added up over the processes */
    uint64_t faults;    /* likewise. A write to a page that a fork shares shows only here. */
    bool is_alone;      /* the worker has one thread and no relative */
};

/* The first looks only at the worker's status, which has no faults. A process that has gone has no
 * memory. False, with errno set, if the broker lacks the descriptors or the memory to look. */
bool family_glance_at_worker(pid_t worker, struct family_glance *glance);
bool family_glance(struct inheritance *inheritance, pid_t worker, struct family_glance *glance);

/* The private bytes that the family has gained since the worker had `baseline` anonymous ones.
 * `smaps` is the worker's /proc/self/smaps. */
bool family_weigh(struct inheritance *inheritance, pid_t worker, int smaps, uint64_t baseline,
                  uint64_t *growth);
