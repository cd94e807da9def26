/* Makes the `environ` of a WSGI request. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

#include <brood/application.h>

/* In the master. `constants` is a dict of what every request has. False with an exception set. */
bool environ_prepare(PyObject *constants);

/* Both give new references, or NULL with an exception set. The first is for `wsgi.input`. */
PyObject *environ_open_input(brood_exchange *exchange);
PyObject *environ_make(const struct brood_request *request, PyObject *input);
