/* Python's C API, as one build may use it on every CPython from 3.11 on.
 *
 * That is the stable ABI of 3.11, with two cautions. Its Py_INCREF and Py_DECREF write the count of
 * an immortal object, and so copy its page: use Py_IncRef and Py_DecRef. And the few functions
 * below are not part of it, though every version has them in this form. */
#pragma once

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#undef Py_INCREF
#undef Py_DECREF
#undef Py_XINCREF
#undef Py_XDECREF
#pragma GCC poison Py_INCREF Py_DECREF Py_XINCREF Py_XDECREF

PyAPI_FUNC(PyObject *) PyObject_Vectorcall(PyObject *callable, PyObject *const *arguments,
                                           size_t count, PyObject *keywords);
PyAPI_FUNC(int) PyObject_IS_GC(PyObject *object);

/* Returns a new reference. */
static inline PyObject *api_hold(PyObject *object)
{
    Py_IncRef(object);
    return object;
}

static inline void api_release(PyObject **object)
{
    Py_DecRef(*object);
}

/* For a variable whose reference is dropped when it goes out of scope. It may be NULL. */
#define OWNED __attribute__((cleanup(api_release)))
