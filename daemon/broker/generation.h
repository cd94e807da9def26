/* One master, the dataset that it builds, and its crews.
 *
 *     BUILDING -> STARTING -> SERVING -> DRAINING
 *     any of them -> ENDING, once its master is killed -> ENDED, once that is reaped
 *
 * STARTING lasts until every crew is ready. succession.c makes the moves from there on. */
#pragma once

#include "daemon/broker/crew.h"

enum generation_state {
    GENERATION_BUILDING,
    GENERATION_STARTING,
    GENERATION_SERVING,
    GENERATION_DRAINING,
    GENERATION_ENDING,
    GENERATION_ENDED,
};

struct generation {
    TAILQ_ENTRY(generation) in_all;
    unsigned number;
    enum generation_state state;
    struct conf *conf;
    struct crew *crews; /* one for each pool of conf */
    pid_t pid;
    unsigned unforked;
    double began;
    bool was_lost; /* its socket closed before the broker had ended it */

    char step[128]; /* of the build */
    double progress;
    struct generation_table {
        uint64_t rows, file_time;
    } * tables;
    struct message_built built;
    char cause[MESSAGE_TEXT_MAX + 256]; /* of its end; empty when that was planned */

    ev_io socket;
    ev_timer timer;
};

TAILQ_HEAD(generation_list, generation);
extern struct generation_list generations;

/* Takes over `conf`. If the master cannot be started, the generation is ENDED. */
struct generation *generation_start(struct conf *conf, unsigned number);

/* Dispatches jobs, sizes the crews, and ends a draining generation that is done. */
void generation_tend(struct generation *generation);
bool generation_is_ready(const struct generation *generation);

/* Both kill the master. */
void generation_end(struct generation *generation);
void generation_fail(struct generation *generation, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Tells the generation of that master, if `pid` is one, that it has died. */
void generation_reaped(pid_t pid, int status);

/* Frees an ENDED generation. Its running jobs fail. */
void generation_destroy(struct generation *generation);

/* Ends every job of this pool's clients that any generation holds. */
void generation_abort_jobs(const struct pool *pool, const char *words);
