/* The sandbox: a seccomp allow-list that leaves a worker computation, memory, clocks and its own
 * socket. Any other system call is not made, and raises SIGSYS. */
#pragma once

#include <stdbool.h>

/* In the master, before freezing: compiles the filter. Both return false after build_fail. */
bool sandbox_prepare(bool has_interpreter);

/* In a worker: closes the sandbox on all its threads, for good. */
bool sandbox_enter(int socket);

/* The name of a system call, never NULL. Safe in a signal handler. */
const char *sandbox_call_name(int number);
