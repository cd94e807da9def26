/* The names of system calls, in a form that a signal handler can use. */
#pragma once

enum { SYSTEM_CALLS_NAMED = 512 };

/* In the master, before freezing. */
void system_calls_load(void);

/* Never NULL. */
const char *system_calls_name(int number);
