/* `brood check --build`: starts a real master, follows its build, and reports the result. */
#pragma once

#include "conf/conf.h"

/* Returns the command's exit status. */
int trial_build(const struct conf *conf);
