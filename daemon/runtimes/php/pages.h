/* Lays PHP's code out for a master that forks for every job.
 *
 * Such a worker's life is mostly the kernel's work on some 500 mappings. fork copies no page tables
 * for a file, so each worker finds its code by faults, which cost far less within a huge page. And
 * each mapping that the master has written to costs fork and exit several times what a clean one
 * does. Whatever fails here only leaves things as they were. */
#pragma once

/* Before any script runs, while no other process has it: moves shared memory, such as OPcache's, to
 * where it can get huge pages. */
void pages_align_shared(void);

/* At the freeze: puts the part of that memory which is in use on huge pages. Also moves into one
 * sealed file of huge pages the code that the build has used, and all libraries' variables. */
void pages_pack(void);
