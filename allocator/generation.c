#include "allocator/generation.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "allocator/fault.h"
#include "allocator/inherit.h"
#include "allocator/lock.h"
#include "allocator/thread.h"

/* The fork that this thread is in the middle of. */
static THREAD_LOCAL struct {
    bool holds_streams;
    bool keeps_all;
    bool is_heap_fork;
    enum heap_rekey policy; /* of heap_fork */
} forking;

/* Takes constant time. The generation's area is all zeros. */
static void begin_generation(enum heap_rekey policy)
{
    heap.nobody += UINT64_C(1) << TAG_GENERATION_SHIFT;
    heap.inherited_units = heap.frontier;
    if (policy != HEAP_REKEY_OPT_OUT)
        heap_key_renew();
    if (policy == HEAP_REKEY_LAZY)
        heap_key_forget();
}

static void finish_rekey(bool alone)
{
    if (!heap.rekey_unfinished)
        return;
    uint64_t start = heap_os_nanoseconds();
    heap_inherit_all(alone);
    heap_key_forget();
    heap.rekey_unfinished = false;
    heap.stats.rekey_ns += heap_os_nanoseconds() - start;
}

static enum heap_rekey policy_of_child(void)
{
    return forking.is_heap_fork ? forking.policy : heap.policy;
}

static void begin_child(void)
{
    uint64_t start = heap_os_nanoseconds();
    heap.policy = policy_of_child();
    heap.rekey_unfinished = heap.policy == HEAP_REKEY_EAGER;
    heap.now->spares_frozen = false;
    if (!forking.keeps_all)
        begin_generation(heap.policy);
    heap.stats.rekey_ns = heap_os_nanoseconds() - start;
}

/* glibc's fork locks the list of streams after the handlers have run. That lock's holder may be
 * waiting for a stream whose holder is in malloc, so it must come before the heap's. */
#ifdef __GLIBC__
#include <sys/single_threaded.h>
#define HAS_HAD_THREADS (!__libc_single_threaded)
void lock_streams(void) __asm__("_IO_list_lock");
void unlock_streams(void) __asm__("_IO_list_unlock");
void reset_streams_lock(void) __asm__("_IO_list_resetlock");
#else
#define HAS_HAD_THREADS false
#define lock_streams() ((void)0)
#define unlock_streams() ((void)0)
#define reset_streams_lock() ((void)0)
#endif

static void before_fork(void)
{
    heap_enter();
    forking.holds_streams = HAS_HAD_THREADS;
    if (forking.holds_streams)
        lock_streams();
    heap_lock();
    heap_lock_pin(true);
    /* Another thread's lists may be half changed, so with one of those even opt-out starts anew. */
    forking.keeps_all = policy_of_child() == HEAP_REKEY_OPT_OUT &&
                        heap.now->threads_attached == (heap_self->tag != 0);
    if (forking.keeps_all)
        heap_thread_keep_on_fork(true);
}

static void after_fork(void)
{
    if (forking.keeps_all)
        heap_thread_keep_on_fork(false);
    forking.keeps_all = false;
    heap_lock_pin(false);
    heap_unlock();
}

static void after_fork_in_parent(void)
{
    after_fork();
    if (forking.holds_streams)
        unlock_streams();
}

static void wipe_generation(void)
{
    heap_os_purge(heap.thread_area.start, heap.thread_area.mapped);
}

static void after_fork_in_child(void)
{
    if (forking.holds_streams)
        reset_streams_lock();
    /* An earlier handler that allocated has re-keyed already. */
    if (!heap_lock_is_pinned())
        return;
    if (!forking.keeps_all) {
        /* An emulator may accept the advice and ignore it. */
        if (atomic_exchange(&heap.now->ready, false))
            wipe_generation();
        heap_thread_disown();
    }
    begin_child();
    atomic_store(&heap.now->ready, true);
    if (heap.rekey_unfinished && !forking.is_heap_fork) {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        finish_rekey(true);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    after_fork();
}

static void notice_fork(struct generation *now)
{
    heap_lock_pin(false);
    heap_lock();
    if (!atomic_load(&now->ready)) {
        begin_child();
        /* The thread that forked still points to its wiped heap, and may not be this one. */
        now->threads_made = (heap.thread_area.mapped - sizeof *now) / sizeof now->threads[0];
        finish_rekey(false);
        atomic_store(&now->ready, true);
    }
    heap_unlock();
}

static void set_up(void)
{
    heap_area_place(&heap.thread_area, &heap.chunk_area, &heap.block_area);
    heap.processors = heap_os_processors();
    heap.base = heap.block_area.start;
    heap.chunks = (struct chunk *)heap.chunk_area.start;
    heap.chunks_origin =
        (uintptr_t)heap.chunks - (uintptr_t)heap.base / CHUNK * sizeof(struct chunk);
    heap_thread_setup();
    begin_generation(HEAP_REKEY_LAZY);
    struct generation *now = (struct generation *)heap.thread_area.start;
    atomic_store(&now->ready, true);
    atomic_store(&heap.now, now);
    /* The first handlers to be registered are the last before a fork and the first after it. */
    if (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0)
        heap_die("cannot register the fork handlers", NULL);
}

void heap_generation_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct generation *now = atomic_load(&heap.now);
    if (now)
        notice_fork(now);
    else
        pthread_once(&once, set_up);
}

void heap_generation_renew(void)
{
    heap_thread_disown();
    wipe_generation();
    /* As for eager, the old key is kept: children check the frozen links with it. */
    begin_generation(HEAP_REKEY_EAGER);
    atomic_store(&heap.now->ready, true);
}

pid_t heap_fork(enum heap_rekey policy)
{
    forking.is_heap_fork = true;
    forking.policy = policy;
    pid_t pid = fork();
    forking.is_heap_fork = false;
    return pid;
}

void heap_finish_rekey(void)
{
    if (!heap.rekey_unfinished)
        return;
    heap_lock();
    finish_rekey(heap.now->threads_attached == (heap_self->tag != 0));
    heap_unlock();
}

void heap_use_huge_pages(bool wanted)
{
    heap.shuns_huge_pages = !wanted;
}

struct heap_stats heap_stats(void)
{
    return heap.stats;
}

uint64_t brood_heap_key_id(void)
{
    if (!atomic_load(&heap.now))
        return 0;
    heap_enter();
    return heap_key_id();
}
