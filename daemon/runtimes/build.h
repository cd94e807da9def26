/* What a source of jobs may do while the master builds the dataset. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Records why the build, or a worker's start, fails, and returns false. The first cause stands. */
bool build_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* That cause, or NULL. */
const char *build_failure(void);

/* Names what is being built, such as "[table:oui]", for progress and for the message if the master
 * crashes. */
void build_step(const char *kind, const char *name);

/* Progress within the step; `total` is 0 when unknown. It reads the clock, and reports ten times a
 * second at most. */
void build_progress(uint64_t done, uint64_t total);

/* Where steps and progress go. A negative `fraction` is unknown. */
void build_report_to(void (*report)(const char *step, double fraction));

/* The folder of brood's own files, PREFIX/lib/brood. */
void build_set_files(const char *folder);
const char *build_files(void);

enum build_moment {
    BUILD_BEFORE_FREEZE, /* in the master, when every source has been built */
    BUILD_FINISH, /* after all of those, for a runtime to tidy up before threads are counted */
    BUILD_FREEZE, /* the last moment before the heap is frozen */
    BUILD_WORKER_START, /* in each worker, once re-keyed and before its sandbox closes */
    BUILD_WORKER_EXIT,  /* in a worker that retires; never after a crash or a time-out */
};

/* Hooks run in the order of their adding. One that fails calls build_fail and returns false. */
void build_add_hook(enum build_moment moment, bool (*hook)(void *context), void *context);
bool build_run_hooks(enum build_moment moment);

/* Exit hooks run in the opposite order, so that a runtime's own hook, which it adds first, flushes
 * what its users' hooks have written. One that fails is logged, and the rest still run. */
void build_run_exit_hooks(void);
