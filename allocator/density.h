/* Decides which chunks get a huge page. One costs 2 MiB however little of it is touched, and the
 * heap cannot know what a program will touch. So it hands out a sample on small pages, and counts
 * the page faults that follow. A sample that was filled earns credit for some huge pages, and then
 * comes the next sample. Each generation starts with no credit. The caller holds the heap's lock.
 *
 * A vast block is over before a sample could tell, so the kernel is left to give it huge pages as
 * it is touched. calloc's get none, since they are how programs ask for a sparse table.
 *
 * mincore would tell more exactly, but common filters of system calls kill for it. */
#pragma once

#include "allocator/layout.h"

/* Gives the verdict on the sample, if that is complete. Call it before taking more units. */
void heap_density_judge(size_t more_units);
/* The first `units` of the untouched chunk at `unit` are about to be used. True if it gets a huge
 * page. */
bool heap_density_open_chunk(size_t unit, size_t units, enum span_use use);
/* So many untouched units are about to be handed out on small pages. */
void heap_density_sample(size_t units, enum span_use use);
bool heap_density_has_credit(void);

/* The units are about to become a vast block, or part of one, that is not calloc's. */
void heap_density_open_vast(size_t unit, size_t units);
/* The units are no longer in use. */
void heap_density_close(size_t unit, size_t units);
