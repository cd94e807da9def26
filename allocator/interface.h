/* The parts of the malloc interface that libc's headers may not declare. */
#pragma once

#include <malloc.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void free_sized(void *ptr, size_t size);
EXPORTED void free_aligned_sized(void *ptr, size_t alignment, size_t size);

#ifndef __GLIBC__
void *pvalloc(size_t size);
int malloc_trim(size_t pad);
#endif
