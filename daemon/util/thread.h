/* Starts a thread of brood's own, which must take none of the signals that are meant for the
 * broker's loop or for a job. */
#pragma once

#include <pthread.h>

/* The thread blocks every signal but `heeded`, which is 0 for none. Returns 0, or an errno. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context, int heeded);
