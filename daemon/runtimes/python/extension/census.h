/* Picks the instances of some classes out of all the objects that a build has made. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

/* brood/_native.pyi describes it. */
PyObject *census_instances(PyObject *self, PyObject *arguments);
