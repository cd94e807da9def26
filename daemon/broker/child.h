/* A worker as the broker sees it, from the request to fork it until its master has reaped it.
 *
 *     STARTING -> IDLE <-> BUSY
 *     any of them -> STOPPING, when the broker has hung up on it or killed it
 *
 * A child whose socket closes while it runs a job stays BUSY, and `lost`, until its master says how
 * it died. */
#pragma once

#include "daemon/broker/broker.h"
#include "daemon/broker/request.h"
#include "ipc/channel.h"
#include "ipc/message.h"

#include <sys/types.h>

struct crew;
struct generation;

enum child_state { CHILD_STARTING, CHILD_IDLE, CHILD_BUSY, CHILD_STOPPING };

/* The jobs that a child holds. They are numbered from `oldest`, and `end` is the next number. */
struct batch {
    struct request_queue requests;
    uint32_t oldest, end, count;
    uint64_t load;   /* their expected cost */
    size_t room;     /* in the channel, at least */
    size_t unsent;   /* of a request that is too large for the channel, and so is alone */
    bool taken_back; /* it gets no more until it has worked off what is in the channel */
    bool has_begun;  /* all of them have been seen to start */
    bool is_garbled;
    struct buffer inbox;
};

struct child {
    struct crew *crew;
    TAILQ_ENTRY(child) in_crew, in_state, in_all_busy;
    enum child_state state;
    double since; /* of the state; when BUSY, of the last reply */
    uint64_t ordinal;
    pid_t pid; /* 0 until the master has told it */

    struct channel channel;
    struct batch batch;
    uint64_t jobs, quota; /* answered, and still to be given */
    bool retiring;        /* it takes no more jobs */
    bool has_retired;     /* it was told to exit, and should do so with status 0 */

    bool is_ready, lost, is_reaped;
    struct message_ready start;
    char *last_words;
    bool death_is_counted, death_is_logged;

    struct {
        uint64_t baseline, earlier, jobs;
        double interval, due;
    } memory;
    uint64_t slow_jobs; /* `jobs` + 1 when the running one was last logged as slow */

    ev_io socket;
    ev_timer timer;
};

TAILQ_HEAD(child_list, child);

void child_spawn(struct crew *crew);

/* What the master reports. */
struct child *child_find(struct generation *generation, uint64_t number);
void child_forked(struct child *child, pid_t pid, int error);
void child_exited(struct child *child, int status);

/* Frees a child whose process has gone or is going. Running jobs fail with `cause`. */
void child_destroy(struct child *child, const char *cause);

/* Moves between IDLE and BUSY. */
void child_set_state(struct child *child, enum child_state state);

/* Gives it no more jobs, and stops it when it has none. */
void child_retire(struct child *child);

/* Whether it has retired and is still running its exit hooks. */
bool child_is_exiting(const struct child *child);

/* Reads what it has logged. That can turn up its death. */
void child_read_messages(struct child *child);

void child_kill_process(const struct child *child);

/* Kills it. Its running job fails with "worker PID " and the words given. */
void child_kill(struct child *child, enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
