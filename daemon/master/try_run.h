/* The rest of `brood try`, once the process has become a master: it builds, runs one request
 * itself, prints the reply and exits. It has no broker, and it neither freezes nor forks. */
#pragma once

#include "conf/conf.h"

/* Takes over what launch_in_place has passed. False if `brood try` did not start this process. */
bool try_run_detect(void);

_Noreturn void try_run(const struct conf *conf);
