/* The application of an HTTP pool that names none: POST /jobs/NAME runs a job, and GET /jobs lists
 * them. The JSON is read and written here, so that no request costs the broker much. */
#pragma once

#include "conf/conf.h"
#include "daemon/runtimes/job.h"

const struct job_type *http_jobs_application(const struct conf *conf);
