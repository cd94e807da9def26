/* The master of one generation: builds the dataset, then forks and reaps workers for the broker.
 *
 * The broker starts it with its socket and the ini file's text on the descriptors of process.h. */
#pragma once

/* `path` names the ini file, for messages and relative paths. */
_Noreturn void master_main(const char *path);
