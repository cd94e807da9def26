/* A WSGI application (PEP 3333) as a section's application. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

/* brood/_native.pyi describes it. */
PyObject *wsgi_add_application(PyObject *self, PyObject *arguments);
