/* The configuration in force: that of the last generation that has come to serve. The limits on
 * clients are read from it, and a dead master is rebuilt from it. Only life/reload.c replaces it.
 */
#pragma once

#include "conf/conf.h"

extern const struct conf *in_force;

/* Holds `conf`, which may be NULL, and releases the one before it. */
void in_force_replace(const struct conf *conf);
