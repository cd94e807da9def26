/* The limits that cgroups (version 2) put on this process. */
#pragma once

#include <stdint.h>

/* The lowest limit in the files called `name`, from the process's own cgroup up to the root, or
 * UINT64_MAX if none of them sets one. "memory.max" gives bytes. "cpu.max" holds a quota and its
 * period, and gives whole CPUs, rounded up. */
uint64_t cgroup_limit(const char *name);
