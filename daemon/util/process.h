/* What the broker and the master both need to know about processes: the descriptors and signals
 * that they have agreed on, what /proc says of a process, and how to end one with its descendants.
 */
#pragma once

#include "ipc/buffer.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    PROCESS_SOCKET_FD = 3, /* a master's or a worker's socket to the broker */
    /* A master starts with these too, and closes them before it forks a worker. */
    PROCESS_CONF_FD,    /* the size of the ini file's text, that text, and its pins */
    PROCESS_LIBRARY_FD, /* the master's library */
    PROCESS_HOST_FD,    /* brood's own host program */
};

/* Makes a thread of a worker or a master log its stack. */
#define PROCESS_STACK_SIGNAL (SIGRTMIN + 7)

/* Asks a worker to log its stack and then to kill itself. */
#define PROCESS_LAST_STACK_SIGNAL (SIGRTMIN + 8)

/* Reads a file from its start to its end, since those of /proc do not know their size, into `text`,
 * and puts a NUL behind it. False with errno set. */
bool process_read_all(int fd, struct buffer *text);

/* The same by its path. The text lasts until the next call of a function here. NULL with errno set.
 */
const char *process_read_file(const char *path);

/* The same, but empty when the file cannot be read. */
const char *process_read_text(const char *path);

/* The number on the line of `text` that starts with `field`, or 0. */
uint64_t process_find_number(const char *text, const char *field);

/* Adds up fields of a file like /proc/meminfo, given with their colons and ending with NULL. Gives
 * bytes, and 0 when the file cannot be read. */
uint64_t process_read_sizes(const char *path, const char *const *fields);

/* Memory that the process does not share. The frozen dataset does not count. */
uint64_t process_private_bytes(pid_t pid);

/* Calls `visit` for each thread of the process, its main thread too. */
void process_each_thread(pid_t pid, void (*visit)(pid_t thread, void *context), void *context);

/* Calls `visit` for each child of the process, zombies too. */
void process_each_child(pid_t pid, void (*visit)(pid_t child, void *context), void *context);

/* SIGKILL for a child that has not been reaped, whose number therefore cannot have passed to
 * another process, and for the group that it leads. */
void process_kill(pid_t pid);

/* Kills and reaps every child, and so, in a subreaper, every descendant. */
void process_end_children(void);
