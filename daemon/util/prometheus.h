/* The daemon's status in Prometheus's text format, for `brood status` and for /metrics. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void prometheus_write(FILE *out, const json_t *status);
