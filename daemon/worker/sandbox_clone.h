/* Gives a job that starts a thread or a shell in the sandbox a crash report with a cause and a
 * stack.
 *
 * glibc blocks every signal around the system call that starts either, and a blocked SIGSYS kills
 * without running the handler that reports it. So this file stands in front of glibc's
 * pthread_create and system, and first makes the call where that handler can run. */
#pragma once

/* Says that this worker's filter is loaded, and allows neither clone nor clone3. */
void sandbox_clone_forbid(void);
