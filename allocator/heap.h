/* The hardened heap, as the daemon drives it. Allocation itself is plain malloc.
 *
 * With BROOD_HEAP=system in the environment at exec, malloc is the next one in the process (libc's
 * or a preloaded one), heap_fork is fork, and the other calls here do nothing and succeed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum heap_rekey { HEAP_REKEY_LAZY, HEAP_REKEY_EAGER, HEAP_REKEY_OPT_OUT };

struct heap_stats {
    size_t frozen_bytes; /* what children share with this process */
    size_t huge_bytes;   /* the part of frozen_bytes that is on huge pages */
    uint64_t rekey_ns;   /* what re-keying has taken in this process since it was forked */
};

/* Whether the heap asks for huge pages. On by default. */
void heap_use_huge_pages(bool wanted);

/* Lets heap_freeze spend memory on cheaper forks: up to 16 MiB that put sparse pieces of the heap
 * on huge pages, and short stretches of zeros, which then need no mappings of their own. */
void heap_favour_forks(void);

/* Checks every free list, moves the heap into a sealed file mapped privately at the same
 * addresses, and goes on with a new key and fresh chunks. Protection and advice that the program
 * gave to its blocks still hold. Call it once, with no other thread running; a forked copy of a
 * process that has threads will do. Returns 0, or -1 with errno set: EBUSY if another thread that
 * has allocated lives. A limit on file size is never a reason to fail. */
int heap_freeze(void);

/* fork(), with the policy for the child and for its own children. It returns in constant time, so
 * that the child can put its signals and descriptors in order before heap_finish_rekey. */
pid_t heap_fork(enum heap_rekey policy);

/* In a child of heap_fork: the part of its policy that takes time, which only eager has. */
void heap_finish_rekey(void);

/* Sends the line that names a corruption to `report` in place of standard error. The process
 * aborts when it returns. It must not allocate. */
void heap_on_corruption(void (*report)(const char *line));

struct heap_stats heap_stats(void);

/* A one-way identifier of this process's key: two processes have the same one exactly when they
 * share a key. It is 0 when the heap is not in use. */
__attribute__((visibility("default"))) uint64_t brood_heap_key_id(void);
