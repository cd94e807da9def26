/* The real worker loop, with two jobs that send their replies in parts. */
#pragma once

#include "conf/conf.h"

/* `parts PART...` sends each argument as it is, the last as the end of the reply. `endless` sends
 * parts until nobody wants them. */
_Noreturn void streaming_worker_run(int channel, int socket, const struct conf *conf);
