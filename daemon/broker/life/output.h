/* What builds and jobs write to standard output and standard error. It passes through the broker to
 * the log, marked and escaped, so that no job that prints a client's bytes can forge a line. */
#pragma once

/* The descriptor to give a master for both, or -1 with errno set. */
int output_descriptor(void);

/* Logs all that has been written so far. */
void output_flush(void);
