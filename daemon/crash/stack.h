/* Logs the C stack from a signal handler, without allocating and without opening a file. */
#pragma once

#include <stdbool.h>

enum { STACK_MAX_FRAMES = 32 };

/* In the master, after the build and before freezing: reads the function names of the executable
 * and of every library that is loaded. */
void stack_prepare(void);

/* One line for each frame, from the one that the signal interrupted outwards. */
void stack_log(int priority);

/* The same, with no remark if the frames end early. Returns whether they are complete. */
bool stack_log_part(int priority);

/* Outside a handler: the frames from the one that has the return address `inner`, up to but without
 * the one that has `outer` among its variables. */
void stack_log_between(int priority, const void *inner, const void *outer);

/* Runs `inspect`, which reads memory that may be corrupt or half-written, and abandons it if that
 * faults. Safe in a signal handler. */
void stack_inspect(void (*inspect)(void *context), void *context);
