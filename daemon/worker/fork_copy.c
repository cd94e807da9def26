#include "daemon/worker/fork_copy.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Any thread may fork. It holds the lock from before the fork until after it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *start; /* of a page */
static size_t length;
static void *copy = MAP_FAILED;

/* The copy is made here, since the channel may have its next job by the time that the child runs.
 * All the forks of a job share it. */
static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    if (!length || copy != MAP_FAILED)
        return;
    copy = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy != MAP_FAILED)
        memcpy(copy, start, length);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    if (copy != MAP_FAILED)
        mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    copy = MAP_FAILED;
    length = 0;
    pthread_mutex_unlock(&lock);
}

static void set_range(const char *bytes, size_t size)
{
    pthread_mutex_lock(&lock);
    if (copy != MAP_FAILED)
        munmap(copy, length);
    copy = MAP_FAILED;
    start = bytes;
    length = size;
    pthread_mutex_unlock(&lock);
}

void fork_copy_begin(const char *bytes, size_t size)
{
    static bool is_registered;
    is_registered = is_registered || pthread_atfork(before_fork, in_parent, in_child) == 0;
    size_t offset = (uintptr_t)bytes % (size_t)getpagesize();
    set_range(bytes - offset, offset + size);
}

void fork_copy_end(void)
{
    set_range(NULL, 0);
}
