/* Python functions as jobs and hooks. brood/_native.pyi describes the functions for Python. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

PyObject *jobs_add_job(PyObject *self, PyObject *arguments);
PyObject *jobs_add_hook(PyObject *self, PyObject *arguments);

/* Wraps every job's function in `wrapper(function)`. */
PyObject *jobs_wrap_all(PyObject *self, PyObject *wrapper);

/* In a new worker. A process that a job forks is then told apart from it. */
void jobs_begin_in_worker(void);

/* Ends such a process, which must not reply in the worker's place when it comes back out of the
 * job. */
void jobs_end_if_forked(void);
