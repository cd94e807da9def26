/* Reads a process's mappings, from its maps or smaps file in /proc. Both functions take an open
 * descriptor, and return false with errno set. */
#pragma once

#include "ipc/buffer.h"

#include <stdint.h>

/* In bytes. Shared memory is a writable, shared mapping that no disk is behind. */
struct mappings {
    uint64_t anonymous;         /* in memory or in swap, written pages of the dataset included */
    uint64_t anonymous_shared;  /* the part of that which another process may have too */
    uint64_t repeated_in_forks; /* how much of it the forks' own sizes count again */
    uint64_t shared_memory, shared_memory_size; /* what is in use, and what could be */
};

/* Appends the inode of each piece of shared memory, as a uint64_t. */
bool mappings_list_shared_memory(int maps, struct buffer *inodes);

/* Leaves out the shared memory in `inodes`. `forks` is how many live copies the process has. */
bool mappings_add_up(int smaps, const struct buffer *inodes, unsigned forks, struct mappings *sum);
