#include "allocator/os.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "allocator/fault.h"

/* <linux/futex.h> is not among musl's headers. */
enum { WAIT_PRIVATE = 128, WAKE_PRIVATE = 129 };
enum { OPEN, HELD, CONTENDED };
enum { SPINS = 200 };

static char *map(char *wanted, size_t size)
{
    int saved = errno;
    char *start = mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED && errno != ENOMEM && errno != EAGAIN)
        heap_die("mmap failed at", wanted);
    errno = saved;
    return start == MAP_FAILED ? NULL : start;
}

void heap_os_unmap(void *start, size_t size)
{
    if (size && munmap(start, size) != 0)
        heap_die("munmap failed at", start);
}

bool heap_os_advise(void *start, size_t size, int advice)
{
    int saved = errno;
    bool done = size == 0 || madvise(start, size, advice) == 0;
    errno = saved;
    return done;
}

bool heap_os_map_at(char *start, size_t size)
{
    char *placed = map(start, size);
    if (placed && placed != start)
        heap_os_unmap(placed, size);
    return placed == start;
}

char *heap_os_map_aligned(size_t size)
{
    char *loose = map(NULL, size + HUGE_PAGE);
    if (!loose)
        return NULL;
    size_t before = -(uintptr_t)loose % HUGE_PAGE;
    heap_os_unmap(loose, before);
    heap_os_unmap(loose + before + size, HUGE_PAGE - before);
    return loose + before;
}

size_t heap_os_page_size(void)
{
    return getauxval(AT_PAGESZ);
}

/* The length of the whole pages in a range, which begin `*before` bytes into it. */
static size_t whole_pages(const char *start, size_t size, size_t *before)
{
    size_t page = heap_os_page_size();
    *before = smaller(-(uintptr_t)start % page, size);
    return (size - *before) / page * page;
}

void heap_os_purge(char *start, size_t size)
{
    size_t before;
    size_t inner = whole_pages(start, size, &before);
    /* The kernel refuses for locked memory. */
    if (!heap_os_advise(start + before, inner, MADV_DONTNEED))
        inner = 0;
    memset(start, 0, before);
    memset(start + before + inner, 0, size - before - inner);
}

void heap_os_discard(char *start, size_t size)
{
    size_t before;
    size_t inner = whole_pages(start, size, &before);
    heap_os_advise(start + before, inner, MADV_DONTNEED);
}

/* Taking the advice back keeps the area one mapping, and keeps khugepaged from filling in the
 * pages that are purged later. */
void heap_os_make_huge(char *start)
{
    if (!heap_os_advise(start, HUGE_PAGE, MADV_HUGEPAGE))
        return;
    *(volatile char *)start = 0;
    heap_os_advise(start, HUGE_PAGE, MADV_NOHUGEPAGE);
}

size_t heap_os_processors(void)
{
    int saved = errno;
    cpu_set_t sets[8]; /* the kernel refuses a mask that is shorter than its own */
    size_t count =
        sched_getaffinity(0, sizeof sets, sets) == 0 ? (size_t)CPU_COUNT_S(sizeof sets, sets) : 1;
    errno = saved;
    return count;
}

size_t heap_os_faults(void)
{
    int saved = errno;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    errno = saved;
    return (size_t)usage.ru_minflt;
}

void heap_os_random(void *bytes, size_t size)
{
    int saved = errno;
    /* libc's wrapper is a cancellation point, which malloc must not be. */
    while (syscall(SYS_getrandom, bytes, size, 0) != (long)size)
        if (errno != EINTR)
            heap_die("getrandom failed, so there is no key", NULL);
    errno = saved;
}

uint64_t heap_os_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static char **environment(void)
{
#ifdef __GLIBC__
    extern long *__libc_stack_end; /* argc, the arguments and a null, then the environment */
    if (!environ)
        return (char **)(__libc_stack_end + *__libc_stack_end + 2);
#endif
    return environ;
}

const char *heap_os_setting(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environment(); entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return getauxval(AT_SECURE) ? NULL : *entry + length + 1;
    return NULL;
}

static void futex(_Atomic uint32_t *word, int operation, uint32_t value)
{
    int saved = errno;
    syscall(SYS_futex, word, operation, value, NULL);
    errno = saved;
}

bool heap_os_try_lock(_Atomic uint32_t *lock)
{
    uint32_t expected = OPEN;
    return atomic_compare_exchange_strong(lock, &expected, HELD);
}

void heap_os_lock(_Atomic uint32_t *lock)
{
    for (int spin = 0; spin < SPINS; spin++) {
        if ((spin == 0 || atomic_load_explicit(lock, memory_order_relaxed) == OPEN) &&
            heap_os_try_lock(lock))
            return;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    while (atomic_exchange(lock, CONTENDED) != OPEN)
        futex(lock, WAIT_PRIVATE, CONTENDED);
}

void heap_os_unlock(_Atomic uint32_t *lock)
{
    if (atomic_exchange(lock, OPEN) == CONTENDED)
        futex(lock, WAKE_PRIVATE, 1);
}
