/* The C allocation functions, with glibc's behaviour at the edges. With BROOD_HEAP=system the heap
 * is never set up, so every fast path fails and the slow ones call the next allocator. */
#include "allocator/interface.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "allocator/block.h"
#include "allocator/generation.h"

static struct {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t nmemb, size_t size);
    void *(*realloc)(void *ptr, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void (*free)(void *ptr);
    size_t (*malloc_usable_size)(void *ptr);
    int (*malloc_trim)(size_t pad);
} next;

static enum { UNDECIDED, OWN, LOOKING_UP, SYSTEM } allocator;

static void *no_memory(void)
{
    errno = ENOMEM;
    return NULL;
}

/* AddressSanitizer replaces functions such as strdup, whose blocks only its own free can take. */
extern void asan_init(void) __asm__("__asan_init") __attribute__((weak));

/* The first call comes before there is a second thread, since starting one allocates. */
__attribute__((cold)) static void choose_allocator(void)
{
    const char *choice = heap_os_setting("BROOD_HEAP");
    if (!asan_init && (!choice || strcmp(choice, "system") != 0)) {
        allocator = OWN;
        heap_enter();
        return;
    }
    allocator = LOOKING_UP;
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.free = dlsym(RTLD_NEXT, "free");
    next.malloc_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    next.malloc_trim = dlsym(RTLD_NEXT, "malloc_trim");
    allocator = SYSTEM;
}

static bool is_own(void)
{
    if (unlikely(allocator == UNDECIDED))
        choose_allocator();
    return likely(allocator == OWN);
}

/* The fork handlers must be in place even if the program forks before it allocates. */
__attribute__((constructor(101))) static void start(void)
{
    is_own();
}

__attribute__((noinline)) static void *malloc_slowly(size_t size)
{
    if (is_own())
        return heap_alloc_slowly(size);
    return next.malloc ? next.malloc(size) : no_memory();
}

__attribute__((noinline)) static void free_slowly(void *ptr)
{
    if (is_own())
        heap_free_slowly(ptr);
    else if (ptr)
        next.free(ptr);
}

EXPORTED void *malloc(size_t size)
{
    return heap_alloc_or(size, malloc_slowly);
}

EXPORTED void free(void *ptr)
{
    heap_free_or(ptr, free_slowly);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(nmemb, size, &total))
        return no_memory();
    if (is_own())
        return heap_alloc_zeroed(total);
    return next.calloc ? next.calloc(nmemb, size) : no_memory();
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    if (!ptr)
        return heap_alloc_or(size, malloc_slowly);
    if (!is_own())
        return next.realloc(ptr, size);
#ifdef __GLIBC__
    if (size == 0) {
        heap_check_allocated(ptr, USE_REALLOC);
        heap_free(ptr);
        return NULL;
    }
#endif
    return heap_resize(ptr, size);
}

EXPORTED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(nmemb, size, &total) ? no_memory() : realloc(ptr, total);
}

static bool is_power_of_two(size_t number)
{
    return number && !(number & (number - 1));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    if (!is_power_of_two(alignment)) {
        errno = EINVAL;
        return NULL;
    }
    return is_own() ? heap_alloc_aligned(alignment, size) : next.memalign(alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    size_t power = 1;
    while (power && power < alignment)
        power <<= 1;
    return aligned_alloc(power, size);
}

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    int saved = errno;
    void *ptr = aligned_alloc(alignment, size);
    errno = saved;
    if (!ptr)
        return ENOMEM;
    *memptr = ptr;
    return 0;
}

EXPORTED void *valloc(size_t size)
{
    return aligned_alloc(heap_os_page_size(), size);
}

EXPORTED void *pvalloc(size_t size)
{
    size_t rounded = round_up(size, heap_os_page_size());
    return rounded < size ? no_memory() : valloc(rounded);
}

void free_aligned_sized(void *ptr, size_t alignment, size_t size)
{
    if (ptr && is_own())
        heap_check_size(ptr, alignment, size);
    heap_free_or(ptr, free_slowly);
}

void free_sized(void *ptr, size_t size)
{
    free_aligned_sized(ptr, GRANULE, size);
}

EXPORTED size_t malloc_usable_size(void *ptr)
{
    if (!ptr)
        return 0;
    return is_own() ? heap_block_size(ptr) : next.malloc_usable_size(ptr);
}

EXPORTED int malloc_trim(size_t pad)
{
    if (is_own())
        return heap_trim();
    return next.malloc_trim ? next.malloc_trim(pad) : 0;
}
