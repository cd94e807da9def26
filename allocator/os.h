/* All that the heap asks of the kernel, apart from the file that freezing makes. Running out of
 * memory is returned; any other failure aborts. Nothing here allocates or changes errno. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HUGE_PAGE ((size_t)2 << 20)

static inline size_t round_up(size_t size, size_t power_of_two)
{
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* Maps anonymous memory just there, unless something else is. */
bool heap_os_map_at(char *start, size_t size);
/* Anonymous memory that starts on a huge page boundary, or NULL. */
char *heap_os_map_aligned(size_t size);
void heap_os_unmap(void *start, size_t size);
bool heap_os_advise(void *start, size_t size, int advice);
/* Returns anonymous memory to the system. It reads as zeros afterwards. */
void heap_os_purge(char *start, size_t size);
/* Drops the private copies of the whole pages in the range. */
void heap_os_discard(char *start, size_t size);
/* Puts a huge page at an untouched address, if the kernel has one. */
void heap_os_make_huge(char *start);
size_t heap_os_page_size(void);
/* How many processors this thread may run on. */
size_t heap_os_processors(void);
/* How many page faults the process has taken. */
size_t heap_os_faults(void);

void heap_os_random(void *bytes, size_t size);
uint64_t heap_os_nanoseconds(void);
/* getenv that works before libc's constructors, and gives nothing to a set-user-ID program. */
const char *heap_os_setting(const char *name);

/* A lock whose zero value is open. */
void heap_os_lock(_Atomic uint32_t *lock);
bool heap_os_try_lock(_Atomic uint32_t *lock);
void heap_os_unlock(_Atomic uint32_t *lock);
