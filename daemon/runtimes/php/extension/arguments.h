/* Converts a job's arguments, which arrive as bytes, by the types of its function's parameters. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

/* `job` is the job's name. Each returns false after engine_refuse. */

/* Whether clients can give every parameter a value. */
bool arguments_check_types(const char *job, const zend_function *function);

bool arguments_check_count(const char *job, const zend_function *function, size_t count);

bool arguments_convert(const char *job, const zend_function *function, const brood_job *running,
                       size_t index, zval *value);
