#include "daemon/runtimes/python/extension/allocator.h"

#include "daemon/runtimes/python/extension/api.h"

#include <brood/host.h>

/* Not part of the stable ABI, but the same in every version. PyMemAllocatorEx has the layout of
 * struct brood_allocator. */
enum domain { DOMAIN_RAW, DOMAIN_MEM, DOMAIN_OBJ };
PyAPI_FUNC(void) PyMem_GetAllocator(enum domain domain, struct brood_allocator *allocator);
PyAPI_FUNC(void) PyMem_SetAllocator(enum domain domain, const struct brood_allocator *allocator);

void allocator_install(void)
{
    const struct brood_allocator *heap = brood_host_allocator();
    struct brood_allocator raw, present;
    PyMem_GetAllocator(DOMAIN_RAW, &raw);
    for (enum domain domain = DOMAIN_MEM; heap && domain <= DOMAIN_OBJ; domain++) {
        /* pymalloc has other functions, and tracemalloc and the debug hooks have a context. */
        PyMem_GetAllocator(domain, &present);
        if (present.alloc == raw.alloc && !present.context)
            PyMem_SetAllocator(domain, heap);
    }
}
