/* Clients and the files of their bodies leave the last descriptors to workers, masters and the
 * control socket. */
#pragma once

#include <stdbool.h>

/* Whether `fd`, which is new, may be kept for a client. */
bool descriptors_leave_enough(int fd);
