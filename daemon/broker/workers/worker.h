/* A worker as the broker sees it, from the request to fork it until its master has reaped it.
 *
 *     STARTING -> IDLE <-> BUSY
 *     IDLE -> EXITING, when it retires
 *     STARTING, IDLE or BUSY -> LOST, when its socket closes
 *     any of them -> KILLED
 */
#pragma once

#include "daemon/broker/workers/batch.h"
#include "daemon/broker/workers/deadlines.h"
#include "daemon/broker/workers/memory.h"
#include "daemon/broker/workers/pidfd.h"
#include "ipc/message.h"

enum worker_state {
    WORKER_STARTING,
    WORKER_IDLE,
    WORKER_BUSY,
    WORKER_LOST,    /* its running job waits for the master to say how it died */
    WORKER_EXITING, /* it runs its exit hooks, and should end with status 0 */
    WORKER_KILLED,  /* or hung up on before it was ready; nothing more is expected of it */
    WORKER_STATES,
};

enum worker_use { WORKER_SERVING, WORKER_RETIRING /* it takes no more jobs */ };

enum worker_death { WORKER_DEATH_UNCOUNTED, WORKER_DEATH_LOGGED, WORKER_DEATH_UNLOGGED };

/* batch.count != 0  =>  it is BUSY or LOST
 * use == WORKER_SERVING  =>  it is STARTING, IDLE or BUSY
 * it is IDLE  =>  use == WORKER_SERVING
 * its socket is open  =>  it is neither LOST nor KILLED */
struct worker {
    struct worker_set *set;
    TAILQ_ENTRY(worker) in_set, in_state, in_all_busy;
    enum worker_state state;
    enum worker_use use;
    double since;    /* of the state */
    double ready_at; /* 0 until it has been ready */
    uint64_t ordinal, quota;
    struct pidfd process;
    ev_io socket;
    struct batch batch;
    struct memory_watch memory;
    struct deadlines deadlines;

    bool is_muted; /* see worker_log.h */
    bool has_said_ready;
    struct message_ready start;
    enum worker_death death;
    char *crash_report;
    struct {
        char *words; /* NULL unless it has been told to log its stack and die */
        enum outcome outcome;
        double since;
    } stopping;
};

TAILQ_HEAD(worker_list, worker);

/* The workers of one set. Each list is in the order in which they came to be on it.
 *
 * counts[state] == the length of in_state[state], and total == their sum */
struct roster {
    struct worker_list all, in_state[WORKER_STATES];
    unsigned total, counts[WORKER_STATES];
    unsigned serving;
    uint64_t spawned, readied;
};

static inline unsigned roster_running(const struct roster *roster)
{
    return roster->counts[WORKER_BUSY] + roster->counts[WORKER_LOST];
}

void worker_init_roster(struct roster *roster);

/* Asks the set's master for one more. A failure counts as a failed start. */
void worker_spawn(struct worker_set *set);

/* What the master reports. The first takes over `pidfd`. Either may free the worker. */
void worker_forked(struct worker *worker, pid_t pid, int pidfd, int error);
void worker_exited(struct worker *worker, int status);

/* Frees a worker whose master has gone. A running job fails with `cause`. */
void worker_destroy(struct worker *worker, const char *cause);

/* Adds a job to the batch of an IDLE or BUSY worker, which sees it after handover_send. */
void worker_give(struct worker *worker, struct job *job);

/* A BUSY worker has answered its whole batch. It becomes IDLE, or exits if it is retiring. */
void worker_finish_batch(struct worker *worker);

/* Reads all that it has sent on its socket. That can turn up its readiness or its death. */
void worker_read_messages(struct worker *worker);

/* Gives it no more jobs, and lets it exit when it has none. */
void worker_retire(struct worker *worker);

/* Its running job fails with "worker PID " and the words given. */
void worker_kill(struct worker *worker, enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, but an interpreter's worker first logs where its job is, and then kills itself. One
 * that has not done so by its deadline is killed by the next call. */
void worker_kill_after_stack(struct worker *worker, enum outcome outcome, const char *what);

/* Of all sets. */
bool worker_all_are_idle(void);

/* The BUSY workers of all sets. */
struct worker *worker_first_busy(void);

static inline struct worker *worker_next_busy(const struct worker *worker)
{
    return TAILQ_NEXT(worker, in_all_busy);
}

/* Asserts the invariants. */
void worker_check(const struct worker *worker);
