/* The endpoint of the metrics socket: GET /metrics and GET /health, and nothing else. */
#pragma once

#include "daemon/broker/front/connection.h"

struct endpoint *metrics_site_init(void);
