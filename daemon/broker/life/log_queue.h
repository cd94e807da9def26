/* Keeps a slow reader of the log from stalling the loop: lines wait in a bounded queue, and past
 * that are dropped and counted. */
#pragma once

void log_queue_start(void);

/* Writes what is left, as long as the reader takes some each second. */
void log_queue_finish(void);
