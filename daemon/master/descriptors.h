/* Decides what becomes of each descriptor that the build has left open, so that workers share no
 * file offset, connection or event loop. It fills the plan of renewal.h, and logs what users should
 * know of: what is cut, and what workers do share. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Call it once, when every file has been flushed. `builder` is the process that ran the build.
 * False after build_fail. */
bool descriptors_survey(pid_t builder);
