/* Each worker's one timer, and when it has to fire. The timer only puts the worker on its set's
 * list of those that are due. watchdog.c looks at them, once all that they and their master have
 * sent has been read. */
#pragma once

#include "daemon/broker/events.h"

#include <stdint.h>
#include <sys/queue.h>

struct worker;

/* is_due  <=>  it is on its set's list */
struct deadlines {
    ev_timer timer;
    bool is_due;
    LIST_ENTRY(worker) in_due;
    uint64_t slow_jobs; /* the jobs answered + 1, when the running one was last logged as slow */
};

LIST_HEAD(due_workers, worker);

void deadlines_init(struct worker *worker);
void deadlines_stop(struct worker *worker);

/* Call it when the worker's state or batch has changed. */
void deadlines_arm(struct worker *worker);

/* Takes one off the list, or gives NULL. */
struct worker *deadlines_take_due(struct due_workers *due);

/* Each is a time, or INFINITY. The first is that for leaving a state other than IDLE, or in BUSY
 * for ending the running job. */
double deadlines_end_of_state(const struct worker *worker);
double deadlines_slow_job(const struct worker *worker);
double deadlines_memory_check(const struct worker *worker);

/* How long a job of its batch may wait to start, or INFINITY. */
double deadlines_patience(const struct worker *worker);

void deadlines_note_slow_job(struct worker *worker);
