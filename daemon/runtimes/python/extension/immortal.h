/* Makes an object immortal, in the way that the running CPython has. Nothing then writes its
 * reference count. None of these ways is public, so each is tried out before it is relied on. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

/* Finds the way and tests it. `hold(object, check)` must take references as Python code does, and
 * return `check()` while it has them. Returns True or False. */
PyObject *immortal_self_test(PyObject *self, PyObject *hold);

/* Only after the test has passed. */
void immortal_make(PyObject *object);
