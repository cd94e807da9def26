/* The user's Python, as a command: whether it can host the master, and how it is started. */
#pragma once

#include "conf/conf.h"

/* Runs the interpreter to ask what it is. Returns NULL if it will do, and otherwise the cause,
 * which lasts until the next call. */
const char *python_command_check(const struct conf *conf);

/* Replaces this process with the interpreter, which loads the package under the folder `files` and
 * calls brood_host_main. It returns only when it fails, with the cause. */
const char *python_command_exec(const struct conf *conf, const char *files);
