/* freeze POLICY CASE: a frozen heap, as its master and its workers see it. */
#include <errno.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/scenario/heap/cases.h"
#include "tests/scenario/heap/policy.h"

#define TABLE_SIZE (16 * MIB)
enum { SIZE = 96, COUNT = 300000 };

static enum heap_rekey policy;
static void **blocks;
static char *table;

static void build_and_freeze(void)
{
    blocks = many_filled(COUNT, SIZE);
    table = filled(TABLE_SIZE, 2);
    for (size_t i = 0; i < COUNT; i += 3)
        free(blocks[i]);
    CHECK(heap_freeze() == 0);
}

static void check_dataset(void)
{
    for (size_t i = 0; i < COUNT; i++)
        CHECK(i % 3 == 0 || is_filled(blocks[i], SIZE, 1));
    CHECK(is_filled(table, TABLE_SIZE, 2));
}

static void moves_without_doubling(void)
{
    int lowest_descriptor = dup(0);
    close(lowest_descriptor);
    build_and_freeze();
    size_t built = (size_t)COUNT * SIZE + TABLE_SIZE;
    CHECK(heap_stats().frozen_bytes >= built && heap_stats().frozen_bytes < built + 10 * MIB);
    CHECK(memory_of("RssAnon") < MIB && memory_of("VmHWM") < built + 16 * MIB);
    CHECK(count_mappings("memfd:brood-heap") == 2 && dup(0) == lowest_descriptor);
    check_dataset();
    CHECK(heap_freeze() == -1 && errno == EALREADY);
}

static void without_huge_pages(void)
{
    heap_use_huge_pages(false);
    build_and_freeze();
    CHECK(heap_stats().huge_bytes == 0);
    continue_in_child(fork_worker(policy));
    check_dataset();
}

static void leaves_zeros_out(void)
{
    char *gone = malloc(64 * MIB), *sparse = calloc(256, MIB);
    CHECK(gone && sparse);
    free(gone);
    sparse[100 * MIB] = 1;
    CHECK(heap_freeze() == 0 && heap_stats().frozen_bytes < 8 * MIB);
    CHECK(sparse[100 * MIB] == 1 && is_filled(sparse + 99 * MIB, MIB, 0));
    free(sparse);
}

static void favours_forks(void)
{
    char *zeros[8];
    for (size_t i = 0; i < LENGTH(zeros); i++) {
        CHECK((zeros[i] = calloc(1, MIB / 2)) != NULL);
        CHECK(filled(MIB / 8, 3) != NULL);
    }
    char *sparse = calloc(256, MIB);
    heap_favour_forks();
    CHECK(sparse && heap_freeze() == 0);
    CHECK(count_mappings("memfd:brood-heap") <= 3 && heap_stats().frozen_bytes < 16 * MIB);
    for (size_t i = 0; i < LENGTH(zeros); i++)
        CHECK(is_filled(zeros[i], MIB / 2, 0));
}

static void *allocate_and_wait(void *barrier)
{
    free(filled(1, 0));
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return NULL;
}

static void refuses_beside_a_thread(void)
{
    pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&thread, NULL, allocate_and_wait, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    CHECK(heap_freeze() == -1 && errno == EBUSY);
    pthread_barrier_wait(&barrier);
    CHECK(pthread_join(thread, NULL) == 0 && heap_freeze() == 0);
}

static void writes_stay_private(void)
{
    build_and_freeze();
    for (int sibling = 0; sibling < 2; sibling++) {
        pid_t pid = fork_worker(policy);
        if (pid == 0) {
            check_dataset();
            memset(blocks[1], 9, SIZE);
            table = realloc(table, 2 * TABLE_SIZE);
            CHECK(table && is_filled(table, TABLE_SIZE, 2));
            free(blocks[2]);
            _exit(0);
        }
        check_child_succeeds(pid);
    }
    check_dataset();
}

static void child_stays_small(void)
{
    /* Enough for the descriptors to end on a huge page. */
    CHECK(hidden(malloc(120 * MIB)));
    build_and_freeze();
    free(filled(100, 0));
    continue_in_child(fork_worker(policy));
    check_dataset();
    for (size_t i = 1; i <= 100; i++)
        filled(16 * i, 3);
    for (size_t i = 1; i < 3000; i += 3)
        free(blocks[i]);
    CHECK(memory_of("RssAnon") < MIB);
}

static void calloc_gives_zeros(void)
{
    build_and_freeze();
    continue_in_child(fork_worker(policy));
    free(table);
    for (size_t i = 0; i < COUNT; i++)
        if (i % 3)
            free(blocks[i]);
    for (size_t size = 64; size <= TABLE_SIZE; size *= 2) {
        for (size_t count = 0; count < 4 + MIB / size; count++) {
            char *zeros = hidden(calloc(1, size));
            CHECK(zeros && is_filled(zeros, size, 0));
        }
    }
}

static void makes_few_system_calls(void)
{
    static const char *const allowed[] = {"mmap",    "munmap",        "mremap",
                                          "madvise", "getrandom",     "getrusage",
                                          "futex",   "clock_gettime", "exit_group"};
    build_and_freeze();
    continue_in_child(heap_fork(policy));
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; i < LENGTH(allowed); i++)
        CHECK(
            !seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(allowed[i]), 0));
    CHECK(seccomp_load(filter) == 0);
    heap_finish_rekey();
    many_filled(COUNT, SIZE);
    free(realloc(filled(40 * MIB, 0), 80 * MIB));
    free(table);
    _exit(0);
}

static const struct test_case cases[] = {
    {CASE(moves_without_doubling)},  {CASE(without_huge_pages)},     {CASE(leaves_zeros_out)},
    {CASE(refuses_beside_a_thread)}, {CASE(writes_stay_private)},    {CASE(child_stays_small)},
    {CASE(calloc_gives_zeros)},      {CASE(makes_few_system_calls)}, {CASE(favours_forks)},
};

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    policy = policy_named(argv[1]);
    find_case(cases, LENGTH(cases), argv[2])();
    return 0;
}
