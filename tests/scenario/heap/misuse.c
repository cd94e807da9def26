/* misuse building|master|lazy|eager|opt-out CASE: each case must abort. */
#include <stdlib.h>
#include <unistd.h>

#include "allocator/interface.h"
#include "tests/scenario/heap/cases.h"
#include "tests/scenario/heap/policy.h"

enum { SIZE = 48, MANY = 200 };

static void **inherited;
static void *inherited_large;

static void free_twice(void *block)
{
    free(hidden(block));
    free(block);
}

static void *free_there(void *block)
{
    free(block);
    return NULL;
}

static void double_free(void)
{
    free_twice(filled(SIZE, 0));
}

static void double_free_interleaved(void)
{
    void **blocks = many_filled(MANY, SIZE);
    for (int i = 0; i < MANY; i++)
        free(hidden(blocks[i]));
    free(blocks[MANY / 2]);
}

static void double_free_here_then_there(void)
{
    void *block = filled(SIZE, 0);
    free(hidden(block));
    in_thread(free_there, block);
}

static void double_free_there_then_here(void)
{
    void *block = filled(SIZE, 0);
    in_thread(free_there, block);
    free(block);
}

static void double_free_there_twice(void)
{
    void *block = filled(SIZE, 0);
    in_thread(free_there, block);
    in_thread(free_there, block);
}

static void double_free_inherited(void)
{
    free_twice(inherited[1]);
}

static void double_free_after_parent(void)
{
    free(inherited[0]);
}

static void double_free_large(void)
{
    free_twice(filled(MIB, 0));
}

static void double_free_inherited_large(void)
{
    free_twice(inherited_large);
}

static void interior_free(void)
{
    free(hidden((char *)filled(SIZE, 0) + 16));
}

static void interior_free_unaligned(void)
{
    free(hidden((char *)filled(SIZE, 0) + 1));
}

static void interior_free_inherited(void)
{
    free((char *)inherited[1] + 16);
}

static void interior_free_large(void)
{
    free(hidden((char *)filled(MIB, 0) + MIB / 2));
}

static void foreign_free_stack(void)
{
    _Alignas(16) char buffer[SIZE];
    free(hidden(buffer));
}

static void foreign_free_static(void)
{
    static _Alignas(16) char buffer[SIZE];
    free(hidden(buffer));
}

/* The last of them stays in the thread's cache, and those in the middle go to their run's list. */
static uint64_t **freed_blocks(void)
{
    void **blocks = many_filled(MANY + 1, SIZE);
    for (int i = 0; i < MANY; i++)
        free(hidden(blocks[i]));
    return (uint64_t **)blocks;
}

static void allocate_all_again(void)
{
    many_filled(10 * (size_t)MANY, SIZE);
}

static void overwritten_link_cached(void)
{
    *freed_blocks()[MANY - 1] = 0;
    allocate_all_again();
}

static void overwritten_link_listed(void)
{
    *freed_blocks()[MANY / 2] ^= 1;
    allocate_all_again();
}

static void overwritten_link_in_emptied_run(void)
{
    size_t count = 10 * (size_t)MANY;
    void **blocks = many_filled(count, SIZE);
    for (size_t i = 0; i < count; i++) {
        free(hidden(blocks[i]));
        if (i == count / 2)
            *(uint64_t *)blocks[i] = 0;
    }
}

/* Batches that come and go earn a cache that holds them whole. */
static uint64_t **deeply_cached_blocks(void)
{
    for (int round = 0; round < 100; round++)
        freed_blocks();
    return freed_blocks();
}

static void double_free_deeply_cached(void)
{
    free(deeply_cached_blocks()[MANY / 2]);
}

static void overwritten_link_deeply_cached(void)
{
    *deeply_cached_blocks()[MANY / 2] ^= 1;
    allocate_all_again();
}

static void overwritten_link_on_its_way_to_the_list(void)
{
    void **blocks = many_filled(MANY + 1, SIZE);
    for (int i = 0; i < MANY; i++) {
        free(hidden(blocks[i]));
        if (i == MANY / 2)
            *(uint64_t *)blocks[i] ^= 1;
    }
    allocate_all_again();
}

static void copy_link(int to, int from)
{
    uint64_t **blocks = freed_blocks();
    *blocks[to] = *blocks[from];
    allocate_all_again();
}

static void copied_link_cached(void)
{
    copy_link(MANY - 1, MANY - 2);
}

static void copied_link_listed(void)
{
    copy_link(MANY / 2, MANY / 2 + 1);
}

static void wrong_size(void)
{
    free_sized(filled(SIZE, 0), SIZE + 1);
}

static void wrong_size_large(void)
{
    free_sized(filled(MIB, 0), MIB / 2);
}

static void wrong_size_aligned(void)
{
    free_aligned_sized(filled(SIZE, 0), 64, SIZE);
}

static void realloc_freed(void)
{
    void *block = filled(SIZE, 0);
    free(hidden(block));
    hidden(realloc(block, SIZE));
}

static void realloc_freed_inherited(void)
{
    free(hidden(inherited[1]));
    hidden(realloc(inherited[1], SIZE));
}

static void report_on_stdout(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static void reported(void)
{
    heap_on_corruption(report_on_stdout);
    double_free();
}

static const struct test_case cases[] = {
    {CASE(double_free)},
    {CASE(double_free_interleaved)},
    {CASE(double_free_here_then_there)},
    {CASE(double_free_there_then_here)},
    {CASE(double_free_there_twice)},
    {CASE(double_free_inherited)},
    {CASE(double_free_after_parent)},
    {CASE(double_free_large)},
    {CASE(double_free_inherited_large)},
    {CASE(interior_free)},
    {CASE(interior_free_unaligned)},
    {CASE(interior_free_inherited)},
    {CASE(interior_free_large)},
    {CASE(foreign_free_stack)},
    {CASE(foreign_free_static)},
    {CASE(overwritten_link_cached)},
    {CASE(overwritten_link_listed)},
    {CASE(overwritten_link_in_emptied_run)},
    {CASE(double_free_deeply_cached)},
    {CASE(overwritten_link_deeply_cached)},
    {CASE(overwritten_link_on_its_way_to_the_list)},
    {CASE(copied_link_cached)},
    {CASE(copied_link_listed)},
    {CASE(wrong_size)},
    {CASE(wrong_size_large)},
    {CASE(wrong_size_aligned)},
    {CASE(realloc_freed)},
    {CASE(realloc_freed_inherited)},
    {CASE(reported)},
};

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    inherited = many_filled(MANY, SIZE);
    inherited_large = filled(MIB, 0);
    free(hidden(inherited[0]));
    if (strcmp(argv[1], "building") != 0) {
        CHECK(heap_freeze() == 0);
        if (strcmp(argv[1], "master") != 0)
            continue_in_child(fork_worker(policy_named(argv[1])));
    }
    find_case(cases, LENGTH(cases), argv[2])();
    return 0;
}
