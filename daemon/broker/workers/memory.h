/* Holds one worker's family to max_memory.
 *
 * The family is glanced at as often as the fastest writer could reach the next verdict. Each glance
 * adds what may be growth to `suspected`, and the family is weighed once that is half of the way
 * there. So a verdict always rests on a weighing, and a worker that stays small never needs one. */
#pragma once

#include "daemon/broker/policy.h"
#include "daemon/broker/workers/family.h"
#include "ipc/message.h"

struct memory_watch {
    uint64_t limit; /* 0 while nothing is watched */
    uint64_t usual; /* as policy_usual_memory gives it */
    int smaps;      /* the worker's, or -1 */
    uint64_t baseline;
    uint64_t growth, suspected; /* at the last weighing, and at most so much more since */
    uint64_t earlier;           /* the part that finished jobs may have caused */
    uint64_t jobs;              /* that had been answered at the last glance */
    struct family_glance glance;
    double glanced_at, interval;
    bool grows_when_idle;
};

/* The last worker of a set that was glanced at when it became ready. All zeros is none. */
struct memory_precedent {
    uint64_t resident_bytes; /* as it reported them */
    struct family_glance glance;
};

void memory_init(struct memory_watch *watch);
void memory_close(struct memory_watch *watch);

/* Takes over the descriptor of the worker's /proc/self/smaps. */
void memory_adopt_smaps(struct memory_watch *watch, int smaps);

/* Starts to watch a worker that has become ready. False with errno set. */
bool memory_start(struct memory_watch *watch, uint64_t limit, uint64_t usual, pid_t worker,
                  const struct message_ready *start, struct memory_precedent *precedent);

/* When the next check is due, or INFINITY, for a worker that has answered `jobs` and has been busy
 * or idle `since` then. */
double memory_due(const struct memory_watch *watch, uint64_t jobs, bool is_busy, double since);

enum policy_memory memory_check(struct memory_watch *watch, struct inheritance *inheritance,
                                pid_t worker, uint64_t jobs);
