/* The walk before the freeze. It visits everything that is alive, fills the caches that a first
 * read would write, and makes each object immortal where the interpreter can. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

/* brood/_native.pyi describes it. */
PyObject *walk_all(PyObject *self, PyObject *arguments);
