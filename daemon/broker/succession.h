/* Which generation serves: the first build, reloads, and the rebuild after a master's death.
 *
 * One generation serves and one is built at a time; any number may be draining. Reloads that are
 * asked for during a build become one, which starts when that build is over. */
#pragma once

#include "daemon/broker/generation.h"

extern struct succession {
    struct generation *serving, *coming;
    unsigned last_number; /* of the last generation that has served */
    uint64_t reloads, failed_reloads;
    char *last_failure; /* of the last build; NULL when that succeeded */
} succession;

/* Starts the first build. False, after logging why, when the daemon cannot start. */
bool succession_begin(void);

/* `caller`, unless NULL, is answered with the outcome. */
void succession_reload(struct request *caller);

void succession_tend(void);

/* Whether a build is on its way and the one before it did not fail. */
bool succession_is_hopeful(void);

/* Gives up what is being built, and lets the serving generation drain. */
void succession_stop(void);
bool succession_is_over(void);
