/* The orderly end of a worker, once the broker has hung up on it. */
#pragma once

/* Runs the exit hooks, flushes the open files and exits. */
_Noreturn void retire_worker(void);
