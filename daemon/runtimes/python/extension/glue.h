/* The way from C into the Python half of the runtime, brood/_host.py.
 *
 * Only the main thread comes here. It lets go of the GIL whenever it is outside Python, so that
 * other threads run while the worker waits. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

#include <brood/host.h>

/* Takes a reference to that module, and lets go of the GIL. */
void glue_open(PyObject *host);

/* After users' code has run. A process that it has forked must not go on in its parent's place, so
 * it exits here, with the status that the pending exception calls for. */
void glue_end_if_forked(void);

/* Take the GIL and let go of it. `section` is the one whose code is about to run. */
void glue_enter(brood_module *section);
void glue_leave(void);

/* The section whose code runs, or ran last. */
brood_module *glue_section(void);

/* Calls a function of the module, with arguments as for Py_BuildValue, in parentheses. */
PyObject *glue_call(const char *function, const char *format, ...);

/* Clears the pending exception and returns it, with its traceback. NULL if there is none. */
PyObject *glue_take_exception(void);

/* Takes the pending exception, logs its traceback, and returns a line about it, which lasts until
 * the next call. `doing` says in the log what has failed. */
const char *glue_report(const char *doing);
