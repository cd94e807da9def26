/* Logs the stack of the interpreter that hosts the master.
 *
 * What interpreters offer to a signal handler is to write that stack to a descriptor. So each
 * process that needs to gets a pipe of its own, on two descriptors that the master keeps free. */
#pragma once

#include <stdbool.h>

enum { CAPTURE_READ_FD = 4, CAPTURE_WRITE_FD = 5 };

/* In the master. The arguments are those of struct brood_interpreter. */
void capture_reserve(void (*dump_stack)(void), const char *own_files);

/* Makes this process's pipe now, for a worker that will not be allowed to later. */
void capture_open(void);

/* False when there is no interpreter, or the thread is in none of its users' code. Safe in a signal
 * handler. */
bool capture_log_stack(int priority);
