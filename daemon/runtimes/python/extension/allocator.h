/* Lets Python call the heap directly, where it would otherwise call a wrapper of malloc. */
#pragma once

/* With the GIL. It changes nothing unless Python's objects come from the heap's malloc already. */
void allocator_install(void);
