/* Where a coroutine waits. A suspended one is on no stack, so faulthandler cannot show it, and
 * brood/_coroutines.py leaves a note of it here instead. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

PyObject *awaits_note(PyObject *self, PyObject *lines);

/* Writes the note to BROOD_HOST_STACK_FD. Safe in a signal handler. */
void awaits_dump(void);
