/* Gives a job an argument as a stream, so that it can read a client's file without a copy of it. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

/* Whether the function's parameter has the attribute Brood\File, which asks for that. */
bool streams_are_wanted(const zend_function *function, uint32_t parameter);

/* Makes `value` a stream that reads the job's argument. */
void streams_open(const brood_job *job, size_t index, zval *value);

/* After the job: closes its streams, even those that it has kept. */
void streams_close_all(void);
