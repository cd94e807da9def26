/* Hands the interpreter to the master's library, and passes each step of the master's and the
 * workers' lives on to brood/_host.py. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

/* brood/_native.pyi describes it. It returns only when its arguments are wrong. */
PyObject *lifecycle_serve(PyObject *self, PyObject *arguments);
