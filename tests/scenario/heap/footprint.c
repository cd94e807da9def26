/* footprint CASE: the memory that threads and large blocks cost a program, to run preloaded. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/bench/random.h"
#include "tests/scenario/heap/cases.h"

enum { THREADS = 150, HANDED = 100000 };

static sem_t has_worked, may_go_on;
static void *handed[HANDED];
static size_t rounds, handed_size;

static void rest(void)
{
    sem_post(&has_worked);
    sem_wait(&may_go_on);
}

/* Returns when the thread rests. */
static pthread_t start_thread(void *(*work)(void *unused))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    sem_wait(&has_worked);
    return thread;
}

static void *use_every_size(void *unused)
{
    for (size_t size = 10; size < 150 * KIB; size += 1 + size / 10)
        for (size_t i = 0; i < rounds; i++)
            free(filled(size, 1));
    rest();
    return unused;
}

static void check_idle_threads(size_t each)
{
    for (int i = 0; i < THREADS; i++)
        start_thread(use_every_size);
    CHECK(memory_of("RssAnon") < 24 * MIB + THREADS * each);
}

static void idle_threads(void)
{
    rounds = 2;
    check_idle_threads(48 * KIB);
}

static void busy_threads_gone_idle(void)
{
    rounds = 40;
    check_idle_threads(200 * KIB);
}

static void *swing_batches(void *unused)
{
    enum { BATCH = 1000 };
    for (int round = 0; round < 12; round++) {
        for (size_t i = 0; i < BATCH; i++)
            handed[i] = filled(3000, 1);
        for (size_t i = 0; i < BATCH; i++)
            free(handed[i]);
    }
    rest();
    return unused;
}

/* Each would keep its last batch of 3 MB, but for the common budget. */
static void swinging_threads_gone_idle(void)
{
    for (int i = 0; i < 30; i++)
        start_thread(swing_batches);
    CHECK(memory_of("RssAnon") < 24 * MIB);
}

/* The filter kills for a call that a worker's sandbox does not allow. */
static void busy_threads_in_a_sandbox(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    CHECK(!seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(sched_getaffinity), 0));
    CHECK(seccomp_load(filter) == 0);
    rounds = 40;
    for (int i = 0; i < 8; i++)
        start_thread(use_every_size);
}

static void take_sparse_blocks(void)
{
    for (int i = 0; i < 1000; i++) {
        char *block = i % 2 ? malloc(768 * KIB) : calloc(3, MIB);
        CHECK(block);
        block[100 * KIB] = 1;
        filled(200, 1);
    }
}

static void sparse_blocks(void)
{
    take_sparse_blocks();
    CHECK(memory_of("RssAnon") < 24 * MIB && huge_memory() == 0);
}

/* They reuse addresses that have had huge pages, and may waste half of what was dense. */
static void sparse_blocks_after_dense_ones(void)
{
    void **dense = many_filled(400000, 300);
    for (size_t i = 0; i < 400000; i++)
        free(dense[i]);
    take_sparse_blocks();
    CHECK(memory_of("RssAnon") < 64 * MIB);
}

static void sparse_blocks_after_an_untouched_table(void)
{
    CHECK((handed[0] = calloc(1024, MIB)));
    many_filled(12, MIB);
    take_sparse_blocks();
    CHECK(memory_of("RssAnon") < 64 * MIB);
}

/* A probe must notice the change, wherever it falls in the blocks. */
static void partly_filled_blocks_after_dense_ones(void)
{
    many_filled(40, MIB);
    for (int i = 0; i < 400; i++) {
        char *block = handed[i] = aligned_alloc(MIB, MIB);
        CHECK(block);
        memset(block, 1, 256 * KIB);
    }
    CHECK(memory_of("RssAnon") < 3 * (40 + 100) * MIB / 2);
}

static void vast_sparse_blocks(void)
{
    for (size_t i = 0, size = 40 * MIB; i < 40; i += 2, size += 500 * KIB) {
        char *stack = handed[i] = malloc(size), *table = handed[i + 1] = calloc(1, size);
        CHECK(stack && table);
        stack[0] = stack[size - 1] = table[size / 2] = 1;
    }
    CHECK(memory_of("RssAnon") < 16 * MIB && huge_memory() == 0);
}

static bool kernel_gives_huge_pages(void)
{
    char *block = aligned_alloc(2 * MIB, 2 * MIB);
    CHECK(block);
    madvise(block, 2 * MIB, MADV_HUGEPAGE);
    *block = 1;
    return huge_memory() > 0;
}

static void dense_memory_gets_huge_pages(void)
{
    bool has_huge_pages = kernel_gives_huge_pages();
    size_t mappings = count_mappings("\n");
    many_filled(64 * MIB / 256, 256);
    size_t of_small_blocks = huge_memory();
    many_filled(64, MIB);
    CHECK((of_small_blocks > 32 * MIB) == has_huge_pages);
    CHECK((huge_memory() > of_small_blocks + 32 * MIB) == has_huge_pages);
    CHECK(count_mappings("\n") <= mappings + 2);
}

/* Its addresses lose the advice again, whether it shrinks or is freed. */
static void vast_block_gets_huge_pages(void)
{
    bool has_huge_pages = kernel_gives_huge_pages();
    char *block = filled(64 * MIB, 1), *middle = block + 20 * MIB, *end = block + 56 * MIB;
    CHECK((huge_memory() > 48 * MIB) == has_huge_pages);
    CHECK(realloc(block, 48 * MIB) == block && !has_flag(end, "hg"));
    CHECK(realloc(block, 24 * MIB) == block);
    free(hidden(block));
    CHECK(!has_flag(middle, "hg"));
}

static size_t handed_count(void)
{
    return 50 * MIB / (handed_size + 24);
}

static void *hand_over_twice(void *unused)
{
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < handed_count(); i++)
            handed[i] = filled(handed_size, 1);
        rest();
    }
    return unused;
}

static void free_shuffled(size_t count)
{
    for (uint64_t random = 1; count; count--) {
        size_t place = random_below(&random, count);
        CHECK(is_filled(handed[place], handed_size, 1));
        free(handed[place]);
        handed[place] = handed[count - 1];
    }
}

static void freed_for_an_idle_thread(void)
{
    for (handed_size = 512; handed_size < 128 * KIB; handed_size *= 14) {
        pthread_t thread = start_thread(hand_over_twice);
        free_shuffled(handed_count());
        CHECK(memory_of("RssAnon") < 16 * MIB);
        sem_post(&may_go_on);
        sem_wait(&has_worked);
        free_shuffled(handed_count());
        sem_post(&may_go_on);
        CHECK(pthread_join(thread, NULL) == 0);
    }
}

/* One block of each run stays in use. */
static void trimmed_for_an_idle_thread(void)
{
    handed_size = 512;
    start_thread(hand_over_twice);
    for (size_t i = 0; i < handed_count(); i++)
        if (i % 32)
            free(handed[i]);
    malloc_trim(0);
    CHECK(memory_of("RssAnon") < 4 * MIB + handed_count() / 32 * (size_t)getpagesize());
    for (size_t i = 0; i < handed_count(); i += 32) {
        CHECK(is_filled(handed[i], handed_size, 1));
        free(handed[i]);
    }
    malloc_trim(0);
    CHECK(memory_of("RssAnon") < 4 * MIB);
}

static void buffers_grow_in_turn(void)
{
    enum { BUFFERS = 30, STEP = 3000, STEPS = 1000 };
    size_t copied = 0, size = 0;
    for (; size < (size_t)STEP * STEPS; size += STEP) {
        for (int i = 0; i < BUFFERS; i++) {
            uintptr_t before = (uintptr_t)handed[i];
            char *buffer = handed[i] = realloc(handed[i], size + STEP);
            CHECK(buffer);
            copied += (uintptr_t)buffer == before ? 0 : size;
            memset(buffer + size, i, STEP);
        }
    }
    for (int i = 0; i < BUFFERS; i++)
        CHECK(is_filled(handed[i], size, i) && malloc_usable_size(handed[i]) < size + 16 * KIB);
    CHECK(copied < 4 * size * BUFFERS && memory_of("VmHWM") < 3 * size * BUFFERS / 2);
}

static bool is_blocked(pid_t thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    int file = open(path, O_RDONLY);
    char text[128] = "";
    CHECK(file >= 0 && read(file, text, sizeof text - 1) > 0);
    close(file);
    return strchr(text, ')')[2] == 'S';
}

static void *flush_all(void *id)
{
    *(_Atomic pid_t *)id = gettid();
    fflush(NULL);
    return NULL;
}

static void *fork_once(void *id)
{
    *(_Atomic pid_t *)id = gettid();
    pid_t pid = fork();
    if (pid == 0)
        _exit(fclose(tmpfile()));
    check_child_succeeds(pid);
    return NULL;
}

/* This thread holds a stream as getline does. One waits for it with the list of streams locked,
 * and another waits for that list in fork. */
static void fork_beside_streams(void)
{
    void *(*const works[])(void *id) = {flush_all, fork_once};
    pthread_t threads[2];
    _Atomic pid_t ids[2] = {0};
    flockfile(stdout);
    for (int i = 0; i < 2; i++) {
        CHECK(pthread_create(&threads[i], NULL, works[i], (void *)&ids[i]) == 0);
        while (!ids[i] || !is_blocked(ids[i]))
            sched_yield();
    }
    alarm(30);
    free(filled(MIB, 1));
    funlockfile(stdout);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

/* Returns the memory that stays after 20 MiB of small blocks have come and gone. */
static size_t memory_after_batch(void)
{
    enum { COUNT = 20 * 1024 };
    void **blocks = many_filled(COUNT, KIB);
    for (size_t i = 0; i < COUNT; i++)
        free(blocks[i]);
    free(blocks);
    return memory_of("RssAnon");
}

static void memory_is_kept_for_a_batch_that_comes_again(void)
{
    CHECK(memory_after_batch() < 16 * MIB);
    for (int round = 0; memory_after_batch() < 20 * MIB; round++)
        CHECK(round < 100);
    malloc_trim(0);
    CHECK(memory_after_batch() < 16 * MIB);
}

static const struct test_case cases[] = {
    {CASE(idle_threads)},
    {CASE(busy_threads_gone_idle)},
    {CASE(swinging_threads_gone_idle)},
    {CASE(busy_threads_in_a_sandbox)},
    {CASE(sparse_blocks)},
    {CASE(sparse_blocks_after_dense_ones)},
    {CASE(sparse_blocks_after_an_untouched_table)},
    {CASE(partly_filled_blocks_after_dense_ones)},
    {CASE(vast_sparse_blocks)},
    {CASE(dense_memory_gets_huge_pages)},
    {CASE(vast_block_gets_huge_pages)},
    {CASE(freed_for_an_idle_thread)},
    {CASE(trimmed_for_an_idle_thread)},
    {CASE(memory_is_kept_for_a_batch_that_comes_again)},
    {CASE(buffers_grow_in_turn)},
    {CASE(fork_beside_streams)},
};

int main(int argc, char **argv)
{
    CHECK(argc == 2 && sem_init(&has_worked, 0, 0) == 0 && sem_init(&may_go_on, 0, 0) == 0);
    find_case(cases, LENGTH(cases), argv[1])();
    return 0;
}
