/* The user's PHP, as a command: whether it can host the master, and how it is started.
 *
 * `files` is the folder of brood's own files, which has an extension for each version of PHP. Both
 * functions return the cause of a failure, which lasts until the next call. */
#pragma once

#include "conf/conf.h"

/* Runs the interpreter to ask what it is. NULL if it will do, and has its extension. */
const char *php_command_check(const struct conf *conf, const char *files);

/* Replaces this process with the interpreter, whose extension calls brood_host_main. */
const char *php_command_exec(const struct conf *conf, const char *files);
