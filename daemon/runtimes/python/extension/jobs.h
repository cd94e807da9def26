/* Python functions as jobs and hooks. brood/_native.pyi describes the functions for Python. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

PyObject *jobs_add_job(PyObject *self, PyObject *arguments);
PyObject *jobs_add_hook(PyObject *self, PyObject *arguments);

/* Wraps every job's function in `wrapper(function)`. */
PyObject *jobs_wrap_all(PyObject *self, PyObject *wrapper);
