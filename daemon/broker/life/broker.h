/* The broker: one event loop that owns the sockets, the queues and the deadlines. It has four
 * layers. Calls go only down this list, and news goes up through callbacks.
 *
 *     life/      generations, reloads, the stop, systemd, status: wires the rest together
 *     front/     listeners, connections and their protocols: makes jobs, writes replies
 *     sched/     sources, turns, queue limits, the reload fence: chooses which job runs where
 *     workers/   workers, their batches and deadlines: runs jobs and completes them
 *
 * The files beside those folders serve all four. docs/architecture.md has the whole picture. */
#pragma once

/* Once it is ready it writes a byte to `ready_fd`, unless that is -1. Returns the exit status. */
int broker_main(const char *path, int ready_fd);
