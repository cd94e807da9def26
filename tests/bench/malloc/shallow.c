/* Opens every library without RTLD_DEEPBIND. PHP's extensions crash under jemalloc otherwise. */
#include <dlfcn.h>

void *dlopen(const char *file, int mode)
{
    __typeof__(&dlopen) next = dlsym(RTLD_NEXT, "dlopen");
    return next(file, mode & ~RTLD_DEEPBIND);
}
