/* Writes what a job has returned as its reply. */
#pragma once

#include "daemon/runtimes/php/extension/api.h"

/* It leaves an exception pending if the value cannot be sent. */
void reply_write(brood_job *job, zval *value);
