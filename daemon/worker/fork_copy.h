/* A process that a job forks has no channel, yet may read the job's arguments. While those lie in
 * the channel, each fork leaves its child a private copy of them at the same address. */
#pragma once

#include <stddef.h>

void fork_copy_begin(const char *bytes, size_t size);
void fork_copy_end(void);
