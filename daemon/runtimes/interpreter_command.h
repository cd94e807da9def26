/* The user's interpreter as a command: asking it what it is, and starting it as the master's host.
 *
 * The functions return NULL or the cause of a failure, which lasts until the next call. Lists of
 * arguments end with NULL, and follow the words that the configuration gives. */
#pragma once

#include "conf/conf.h"

/* A probe prints this, and then its answer on the same line. */
#define INTERPRETER_COMMAND_MARK "brood probe: "

struct interpreter_command {
    const struct conf *conf;
    const struct conf_plugin *section; /* the first of its language */
    const char *kind, *language;       /* such as "python" and "Python" */
};

/* Runs it with `arguments`, which make it print an answer. */
const char *interpreter_command_probe(const struct interpreter_command *command,
                                      const char *const *arguments, char *answer, size_t size);

/* Replaces this process with it, and returns only when that fails. */
const char *interpreter_command_exec(const struct interpreter_command *command,
                                     const char *const *arguments);

/* Returns a message about a fault of the interpreter. The caller's text follows the interpreter's
 * name, so it begins with a verb, as in "is too old". */
const char *interpreter_command_blame(const struct interpreter_command *command, const char *format,
                                      ...) __attribute__((format(printf, 2, 3)));
