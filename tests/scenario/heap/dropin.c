/* dropin CASE: a program that knows nothing of the heap, for glibc or musl, to run preloaded. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/scenario/heap/cases.h"

/* Volatile, or the compiler would warn of the very sizes that are under test. */
static volatile size_t too_much = SIZE_MAX, nothing = 0, odd_alignment = 24;

static void check_refused(void *block, int cause)
{
    CHECK(!block && errno == cause);
    errno = 0;
}

static void impossible_sizes(void)
{
    void *block = filled(100, 1), *large = filled(MIB, 1), *result = block;
    const size_t sizes[] = {too_much, too_much - 4096, too_much / 2 + 1, too_much / 16};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        check_refused(malloc(sizes[i]), ENOMEM);
        check_refused(calloc(1, sizes[i]), ENOMEM);
        check_refused(calloc(sizes[i], 32), ENOMEM);
        check_refused(realloc(hidden(block), sizes[i]), ENOMEM);
        check_refused(realloc(hidden(large), sizes[i]), ENOMEM);
        check_refused(reallocarray(hidden(block), sizes[i], 32), ENOMEM);
        check_refused(memalign(4096, sizes[i]), ENOMEM);
        CHECK(posix_memalign(&result, 64, sizes[i]) == ENOMEM && result == block);
    }
    CHECK(posix_memalign(&result, too_much / 2 + 1, 1) == ENOMEM);
    CHECK(is_filled(block, 100, 1) && is_filled(large, MIB, 1));
}

static void zero_sizes(void)
{
    void *blocks[] = {malloc(nothing), calloc(nothing, 8), realloc(NULL, nothing),
                      memalign(64, nothing)};
    for (size_t i = 0; i < LENGTH(blocks); i++)
        CHECK(blocks[i] && blocks[i] != blocks[(i + 1) % LENGTH(blocks)]);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        free(blocks[i]);
    free(NULL);
    CHECK(malloc_usable_size(NULL) == 0);
    void *shrunk = hidden(realloc(filled(100, 0), nothing));
#ifdef __GLIBC__
    CHECK(!shrunk);
#else
    CHECK(shrunk);
#endif
}

static void check_aligned(void *block, size_t alignment, size_t size)
{
    CHECK(block && (uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size);
    memset(block, 1, malloc_usable_size(block));
    errno = EDOM;
    free(block);
    CHECK(errno == EDOM);
}

static void alignments(void)
{
    void *block;
    for (size_t alignment = sizeof(void *); alignment <= 16 * MIB; alignment *= 2) {
        for (size_t size = 1; size < MIB; size = 3 * size + 1) {
            CHECK(posix_memalign(&block, alignment, size) == 0);
            check_aligned(aligned_alloc(alignment, size), alignment, size);
            check_aligned(memalign(alignment, size), alignment, size);
            check_aligned(block, alignment, size);
            check_aligned(malloc(size), 16, size);
        }
    }
    check_aligned(valloc(1), (size_t)getpagesize(), 1);
    check_aligned(memalign(odd_alignment, 1), 32, 1);
    CHECK(posix_memalign(&block, odd_alignment, 1) == EINVAL);
    CHECK(posix_memalign(&block, 4, 1) == EINVAL && posix_memalign(&block, nothing, 1) == EINVAL);
#ifdef __GLIBC__
    check_aligned(pvalloc(1), (size_t)getpagesize(), (size_t)getpagesize());
#endif
}

static void realloc_keeps_contents(void)
{
    size_t size = 1;
    char *block = filled(size, 5);
    for (; size < 40 * MIB; size *= 3) {
        void *in_the_way = filled(size, 6);
        CHECK((block = realloc(block, 3 * size)) && is_filled(block, size, 5));
        memset(block, 5, 3 * size);
        CHECK(is_filled(in_the_way, size, 6));
    }
    CHECK(hidden(malloc(size)) && (block = realloc(block, 2 * size)));
    for (; size > 0; size /= 3)
        CHECK((block = realloc(block, size)) && is_filled(block, size, 5));
    free(block);
}

static void *free_many(void *array)
{
    for (void **block = array; *block; block++)
        free(*block);
    free(array);
    return NULL;
}

static void *fill_128_mib(void *size_then_array)
{
    size_t size = *(size_t *)size_then_array, count = 128 * MIB / size;
    void **blocks = many_filled(count, size);
    free(blocks[count - 1]);
    blocks[count - 1] = NULL;
    *(void ***)size_then_array = blocks;
    return NULL;
}

static void check_memory_returns(size_t size, bool fills_in_thread, bool frees_in_thread)
{
    union {
        size_t size;
        void **blocks;
    } work = {size};
    fills_in_thread ? in_thread(fill_128_mib, &work) : (void)fill_128_mib(&work);
    CHECK(memory_of("RssAnon") > 60 * MIB && count_mappings("\n") < 100);
    frees_in_thread ? in_thread(free_many, work.blocks) : (void)free_many(work.blocks);
    CHECK(memory_of("RssAnon") < 24 * MIB);
}

static void memory_returns(void)
{
    check_memory_returns(64 * MIB, false, false);
    check_memory_returns(200 * KIB, false, true);
    check_memory_returns(500, false, false);
    check_memory_returns(500, true, false);
    check_memory_returns(500, true, true);
    int (*trim)(size_t pad) = dlsym(RTLD_DEFAULT, "malloc_trim");
    CHECK(trim(0) == 1 && memory_of("RssAnon") < 8 * MIB);
}

static void address_space_limit(void)
{
    CHECK(memory_of("VmSize") < 16 * MIB);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){128 * MIB, 128 * MIB}) == 0);
    for (size_t size = 3000; size < 30 * MIB; size *= 20) {
        static void *blocks[50000];
        size_t count = 0;
        while ((blocks[count] = malloc(size)))
            CHECK(++count < LENGTH(blocks));
        CHECK(errno == ENOMEM && count * size > 90 * MIB);
        while (count)
            free(blocks[--count]);
    }
    /* A small block after each large one keeps the holes apart. */
    for (size_t size = 60 * MIB; size <= 100 * MIB; size += 20 * MIB) {
        void *large = filled(size, 1);
        CHECK(hidden(malloc(MIB)) && is_filled(large, size, 1));
        free(large);
    }
    CHECK(memory_of("VmSize") < 48 * MIB);
}

static pthread_key_t late_key;

/* Runs in every round of destructors, so also after the heap's own. */
static void allocate_late(void *block)
{
    free(block);
    free(filled(3000, 0));
    pthread_setspecific(late_key, filled(1, 0));
}

static void *live_briefly(void *unused)
{
    for (size_t size = 16; size < 100 * KIB; size *= 2)
        free(filled(size, 0));
    pthread_setspecific(late_key, filled(100, 0));
    return unused;
}

static void threads_come_and_go(void)
{
    CHECK(pthread_key_create(&late_key, allocate_late) == 0);
    in_thread(live_briefly, NULL);
    size_t before = memory_of("VmSize");
    for (int i = 0; i < 1000; i++)
        in_thread(live_briefly, NULL);
    CHECK(memory_of("VmSize") < before + 4 * MIB);
}

static void child_reuses_what_it_inherits(void)
{
    enum { COUNT = 400000, SIZE = 160 };
    void **blocks = many_filled(COUNT, SIZE);
    size_t before = memory_of("VmSize");
    continue_in_child(fork());
    for (size_t start = 0; start < 2; start++) {
        for (size_t i = start; i < COUNT; i += 2)
            free(blocks[i]);
        for (size_t i = start; i < COUNT; i += 2)
            blocks[i] = filled(SIZE, 1);
    }
    CHECK(memory_of("VmSize") < before + 16 * MIB);
}

static void child_starts_on_small_pages(void)
{
    free(many_filled(100000, 200)[0]);
    continue_in_child(fork());
    size_t before = memory_of("RssAnon");
    many_filled(2000, 100);
    CHECK(memory_of("RssAnon") < before + MIB);
}

static void allocate_in_handler(void)
{
    free(filled(MIB, 0));
    free(filled(100, 0));
}

static void print_key(void)
{
    uint64_t (*key_id)(void) = dlsym(RTLD_DEFAULT, "brood_heap_key_id");
    CHECK(key_id);
    allocate_in_handler();
    dprintf(STDOUT_FILENO, "%llx\n", (unsigned long long)key_id());
}

/* Prints the keys of a line of children, made with the fork handlers and without. */
static void keys(void)
{
    CHECK(pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler) == 0);
    for (int depth = 0; depth < 2; depth++) {
        print_key();
        continue_in_child(fork());
        print_key();
        continue_in_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    }
    print_key();
}

static void double_free(void)
{
    void *block = filled(32, 0);
    free(hidden(block));
    free(block);
}

static const struct test_case cases[] = {
    {CASE(impossible_sizes)},
    {CASE(zero_sizes)},
    {CASE(alignments)},
    {CASE(realloc_keeps_contents)},
    {CASE(memory_returns)},
    {CASE(address_space_limit)},
    {CASE(threads_come_and_go)},
    {CASE(child_reuses_what_it_inherits)},
    {CASE(child_starts_on_small_pages)},
    {CASE(keys)},
    {CASE(double_free)},
};

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    find_case(cases, LENGTH(cases), argv[1])();
    return 0;
}
