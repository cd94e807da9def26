/* Which generation serves: the first build, reloads, the rebuild after a master's death, and the
 * stop.
 *
 * One generation serves and one is built at a time, and there are never more than two: a build
 * waits until the generation before the last has drained. Reloads that are asked for meanwhile
 * become one.
 */
#pragma once

#include "daemon/broker/life/generation.h"

enum reload_state {
    RELOAD_IDLE,      /* a generation may be building all the same: the first, or a rebuild */
    RELOAD_WAITING,   /* for a generation to drain, before the file is read */
    RELOAD_REPLACING, /* the file has been read, and its build waits for all generations to end */
    RELOAD_BUILDING,
    RELOAD_STOPPING,
};

/* state == RELOAD_BUILDING  =>  coming != NULL
 * state == RELOAD_STOPPING  =>  serving == NULL and coming == NULL */
extern struct reload {
    enum reload_state state;
    struct generation *serving, *coming;
    unsigned last_number; /* of the last generation that has served */
    uint64_t reloads, failed_reloads;
    char *last_failure; /* of the last build; NULL when that succeeded */
} reload;

/* Starts the first build from the ini file at `path`. False, after logging why, if it cannot. */
bool reload_begin(const char *path);

/* Returns the number of the attempt whose outcome answers the request. */
uint64_t reload_request(void);

/* Tends every generation, and then moves on to the next if it is time. */
void reload_tend(void);

/* Whether a build is on its way and the one before it did not fail. */
bool reload_is_hopeful(void);

/* Whether the first build has failed, which leaves the daemon nothing to do but stop. */
bool reload_has_given_up(void);

/* Gives up what is being built, and lets the serving generation drain. */
void reload_stop(void);
