/* Lays code out for a master that forks for every job.
 *
 * Such a worker's life is mostly the kernel's work on mappings, of which each library has five.
 * fork copies no page tables for a file, so each worker finds its code by faults, which cost far
 * less within a huge page. And each mapping that the master has written to costs fork and exit
 * several times what a clean one does. Whatever fails here only leaves things as they were. */
#pragma once

#include "conf/conf.h"

/* Whether a pool forks for every job, and the configuration allows what follows. */
bool pages_are_worth_packing(const struct conf *conf);

/* Before any script runs, while no other process has it: moves shared memory, such as OPcache's, to
 * where it can get huge pages. */
void pages_align_shared(void);

/* After the build: puts the part of that memory which is in use on huge pages. */
void pages_collapse_shared(void);

/* At the freeze, with no other thread running: moves into one sealed file of huge pages the code
 * that the build has used, and the libraries' variables and constants. Every page keeps its
 * protection, and neighbours that have the same one become a single mapping. */
void pages_pack_libraries(void);
