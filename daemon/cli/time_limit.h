/* A limit on a whole command, whatever it waits for: a connection, its input or a reply. */
#pragma once

/* After that many seconds, the process says so and exits with `status`. */
void time_limit_start(double seconds, int status);
