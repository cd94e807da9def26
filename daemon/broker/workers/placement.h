/* Which CPU the broker runs on, when there are too few for it to have its own.
 *
 * The kernel takes a worker that waits by yielding for a busy one. It may then leave that worker a
 * whole CPU to wait on, and have the broker and its clients take turns on another, which halves the
 * rate of small jobs. The broker and the worker do better to share, since each waits for the other.
 */
#pragma once

#include <stdint.h>

/* Counts work that has been handed to a worker. */
void placement_note_work(uint64_t ns);

/* The broker is waiting for a worker that last ran on `cpu`. If the broker keeps losing its own CPU
 * while workers have little to do, it moves to that one. Its affinity stays as it was. */
void placement_join(unsigned cpu);
