/* Rows of the tables as dicts. brood/_native.pyi describes the functions for Python. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

PyObject *tables_open(PyObject *self, PyObject *name);
PyObject *tables_row(PyObject *self, PyObject *const *arguments, Py_ssize_t count);
PyObject *tables_rows_of_key(PyObject *self, PyObject *const *arguments, Py_ssize_t count);
PyObject *tables_next_rows(PyObject *self, PyObject *arguments);
