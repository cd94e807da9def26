/* Writes a Python value as a job's reply. */
#pragma once

#include "daemon/runtimes/python/extension/api.h"

#include <brood/module.h>

/* False with an exception set. */
bool reply_write(brood_job *job, PyObject *value);
