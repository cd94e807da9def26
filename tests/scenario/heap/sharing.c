/* sharing frozen|plain POLICY CASE: what a child copies of a heap that is as real builds leave it,
 * and what it still finds there. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/random.h"
#include "tests/scenario/heap/cases.h"
#include "tests/scenario/heap/policy.h"

enum { COUNT = 300000, GUARD_INSTALL = 102 };

static bool freezes;
static enum heap_rekey policy;
static uint64_t random_state = 1;
static char *blocks[COUNT];
static size_t page;

static void start_worker(void)
{
    CHECK(!freezes || heap_freeze() == 0);
    continue_in_child(fork_worker(policy));
}

static size_t size_of(size_t i)
{
    return 24 + i * 37 % 600;
}

/* About 100 MiB, of which `tenths` are then freed at random. */
static void build_with_garbage(unsigned tenths)
{
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = filled(size_of(i), 1);
    for (size_t i = 0; i < COUNT; i++) {
        if (random_below(&random_state, 10) < tenths) {
            free(blocks[i]);
            blocks[i] = NULL;
        }
    }
}

static void check_blocks(void)
{
    for (size_t i = 0; i < COUNT; i++)
        CHECK(!blocks[i] || is_filled(blocks[i], size_of(i), 1));
}

static void jobs_copy_nothing(void)
{
    build_with_garbage(6);
    start_worker();
    for (int job = 0; job < 200; job++) {
        free(filled(KIB << job % 12, 2));
        void **small = many_filled(4000, size_of((size_t)job));
        for (size_t i = 0; i < 4000; i++)
            free(small[i]);
        free(small);
    }
    CHECK(private_memory() < 12 * MIB);
    check_blocks();
}

static void growth_costs_only_itself(void)
{
    build_with_garbage(5);
    start_worker();
    many_filled(24 * MIB / 512, 512);
    CHECK(private_memory() < 28 * MIB);
}

static void freed_dataset_is_given_back(void)
{
    build_with_garbage(3);
    start_worker();
    for (size_t i = 0; i < COUNT; i++) {
        if (blocks[i])
            *blocks[i] = 2;
        free(blocks[i]);
    }
    CHECK(private_memory() < 16 * MIB);
}

/* Returns what the freeze took for `count` pairs of untouched and filled memory. */
static size_t check_zeros(size_t count, size_t zeros, size_t data)
{
    for (size_t i = 0; i < count; i++) {
        CHECK((blocks[i] = calloc(1, zeros + data)));
        memset(blocks[i] + zeros, 1, data);
    }
    size_t mappings = count_mappings("\n");
    start_worker();
    size_t frozen = heap_stats().frozen_bytes;
    for (size_t i = 0; i < count; i++)
        CHECK(is_filled(blocks[i], zeros, 0) && is_filled(blocks[i] + zeros, data, 1));
    CHECK(memory_of("RssShmem") <= frozen + MIB && private_memory() < MIB);
    CHECK(count_mappings("\n") < mappings + 530);
    return frozen;
}

static void zeros_in_one_block(void)
{
    CHECK(check_zeros(1, 300 * MIB, 0) < 4 * MIB);
}

static void zeros_among_data(void)
{
    CHECK(check_zeros(100, 700 * KIB, 300 * KIB) < 36 * MIB);
}

static void zeros_in_countless_places(void)
{
    CHECK(check_zeros(2000, 200 * KIB, 8 * KIB) < 48 * MIB);
}

static void few_zeros_among_data(void)
{
    heap_use_huge_pages(false);
    check_zeros(200, 32 * KIB, 224 * KIB);
    CHECK(memory_of("RssShmem") > 48 * MIB);
}

static bool faults(volatile char *byte, bool writes)
{
    int status;
    pid_t pid = fork();
    if (pid == 0) {
        if (writes)
            *byte = 1;
        _exit(*byte);
    }
    CHECK(waitpid(pid, &status, 0) == pid);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

static char *pages_of(size_t size)
{
    char *block = aligned_alloc(page, size);
    CHECK(block);
    return memset(block, 7, size);
}

/* In small and in large blocks, amid enough garbage for an eager child to copy whole chunks. */
static void protection_holds(void)
{
    char *guarded[2], *code[2], *constant = pages_of(16 * MIB);
    void **before = many_filled(20000, 100);
    for (int i = 0; i < 2; i++) {
        guarded[i] = pages_of(i ? MIB : 2 * page);
        code[i] = pages_of(i ? MIB : page);
        CHECK(!mprotect(guarded[i], page, PROT_NONE));
        CHECK(!mprotect(code[i], page, PROT_READ | PROT_EXEC));
    }
    CHECK(!mprotect(constant, 16 * MIB, PROT_READ));
    build_with_garbage(5);
    for (size_t i = 0; i < 20000; i += 2)
        free(before[i]);
    start_worker();
    for (int i = 0; i < 2; i++) {
        CHECK(faults(guarded[i], false) && !faults(guarded[i] + page, true));
        CHECK(has_flag(code[i], "ex") && faults(code[i], true) && is_filled(code[i], page, 7));
        CHECK(!mprotect(guarded[i], page, PROT_READ) && is_filled(guarded[i], page, 7));
    }
    size_t shared = memory_of("RssShmem");
    CHECK(faults(constant + MIB, true) && is_filled(constant, 16 * MIB, 7));
    CHECK(!freezes || memory_of("RssShmem") > shared + 12 * MIB);
}

static void advice_holds(void)
{
    char *absent = pages_of(page), *wiped = pages_of(MIB), *secret = pages_of(MIB);
    char *guarded = pages_of(MIB), *common = pages_of(MIB);
    CHECK(!madvise(absent, page, MADV_DONTFORK) && !madvise(wiped, page, MADV_WIPEONFORK) &&
          !madvise(secret, MIB, MADV_DONTDUMP));
    bool has_guard = madvise(guarded, page, GUARD_INSTALL) == 0; /* since Linux 6.13 */
    CHECK(mmap(common, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) == common);
    start_worker();
    CHECK(faults(absent, false) && faults(guarded, false) == has_guard);
    CHECK(is_filled(wiped, page, 0) && is_filled(wiped + page, MIB - page, 7));
    CHECK(has_flag(secret, "dd") && is_filled(secret, MIB, 7) && !has_flag(wiped, "dd"));
    CHECK(!faults(common, true) && *common == 1);
}

static void check_under_file_size_limit(rlim_t soft, rlim_t hard, size_t files)
{
    struct rlimit limit = {soft, hard};
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    build_with_garbage(3);
    start_worker();
    check_blocks();
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == soft);
    size_t mappings = count_mappings("memfd:brood-heap");
    CHECK(mappings >= files && mappings <= 2 * files && heap_stats().frozen_bytes > 90 * MIB);
}

static void soft_file_size_limit(void)
{
    check_under_file_size_limit(KIB, 4096 * MIB, 1);
}

static void hard_file_size_limit(void)
{
    check_under_file_size_limit(11 * MIB, 11 * MIB, 10);
}

static void tiny_file_size_limit(void)
{
    check_under_file_size_limit(KIB, KIB, 0);
}

enum { THREADS = 3 };
static _Atomic int threads_ready;

static void *build_and_churn(void *first)
{
    for (size_t i = (size_t)first; i < COUNT; i += THREADS)
        blocks[i] = filled(size_of(i), 1);
    threads_ready++;
    for (size_t i = 0;; i++)
        free(filled(i % 50 ? size_of(i) : 200 * KIB, 3));
    return NULL;
}

static void copy_of_a_process_with_threads(void)
{
    pthread_t thread;
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&thread, NULL, build_and_churn, (void *)i) == 0);
    while (threads_ready < THREADS)
        sched_yield();
    CHECK(heap_freeze() == -1 && errno == EBUSY);
    continue_in_child(fork());
    start_worker();
    check_blocks();
    CHECK(memory_of("RssShmem") > 90 * MIB);
    for (size_t start = 0; start < 2; start++) {
        for (size_t i = start; i < COUNT; i += 2)
            free(blocks[i]);
        for (size_t i = start; i < COUNT; i += 2)
            blocks[i] = filled(size_of(i), 1);
        check_blocks();
    }
}

static const struct test_case cases[] = {
    {CASE(jobs_copy_nothing)},
    {CASE(growth_costs_only_itself)},
    {CASE(freed_dataset_is_given_back)},
    {CASE(zeros_in_one_block)},
    {CASE(zeros_among_data)},
    {CASE(zeros_in_countless_places)},
    {CASE(few_zeros_among_data)},
    {CASE(protection_holds)},
    {CASE(advice_holds)},
    {CASE(soft_file_size_limit)},
    {CASE(hard_file_size_limit)},
    {CASE(tiny_file_size_limit)},
    {CASE(copy_of_a_process_with_threads)},
};

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    freezes = strcmp(argv[1], "frozen") == 0;
    policy = policy_named(argv[2]);
    page = (size_t)getpagesize();
    find_case(cases, LENGTH(cases), argv[3])();
    return 0;
}
