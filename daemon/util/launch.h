/* Starts a master: brood's host program, with the master's library preloaded, the descriptors of
 * process.h and a process group of its own. */
#pragma once

#include "conf/conf.h"

#include <sys/types.h>

/* Raises this process's limit on open files. Masters still get the one that it had. */
void launch_raise_descriptor_limit(void);

/* The environment variables that tell a master how it was started. */
#define LAUNCH_INI "BROOD_INI"       /* the ini file's name, for messages */
#define LAUNCH_FOLDER "BROOD_FOLDER" /* and its folder, which no moved link can change */
#define LAUNCH_FILES "BROOD_FILES"   /* the folder of the library, and of the runtimes' own files */
#define LAUNCH_PRELOAD "BROOD_PRELOAD" /* the daemon's own LD_PRELOAD, if it has one */
#define LAUNCH_TRY "BROOD_TRY" /* from `brood try`: the index of a pool, and a render_style */

/* The folder that LAUNCH_FILES names. It is empty, with errno set, if it cannot be found. */
const char *launch_files(void);

/* `output` becomes its standard output and standard error. Returns the caller's end of the master's
 * socket, or -1 with errno set. */
int launch_master(const struct conf *conf, int output, pid_t *pid);

/* Turns this process into a master that has the file `request` in place of a socket, and keeps its
 * terminal. It returns only when it fails, with errno set. */
void launch_in_place(const struct conf *conf, int request);
