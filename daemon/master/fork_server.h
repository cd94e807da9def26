/* The master once it has built: forks a worker for each request, reports each one's end, and kills
 * what workers leave behind. It waits for no worker, and never touches the dataset. */
#pragma once

#include "conf/conf.h"

/* When the broker hangs up or dies, it kills every descendant and exits. */
_Noreturn void fork_server_run(const struct conf *conf);
