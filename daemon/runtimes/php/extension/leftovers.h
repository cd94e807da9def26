/* State of PHP's own that a build leaves, and that would be wrong in every worker. */
#pragma once

/* At the end of the build: flushes streams, and names the generators that workers would replay. */
void leftovers_settle(void);

/* Before a fork, and between requests: drops the seeds of PHP's generators, the last error and what
 * PHP remembers of files. */
void leftovers_forget(void);
