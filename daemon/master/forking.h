/* fork, with a step of the master's own in the child ahead of the libraries' fork handlers. Those
 * may open descriptors and start threads, which that step must not meet. */
#pragma once

#include "allocator/heap.h"

/* Call it before any library is loaded, since handlers run in the order of their adding. */
void forking_init(void);

/* As heap_fork. In the child, `*succeeded` is what `first` returned. */
pid_t forking_fork(enum heap_rekey policy, bool (*first)(void), bool *succeeded);
