/* rekey frozen|plain POLICY CASE: what a child makes of the links and keys of its parent. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "allocator/layout.h"
#include "tests/bench/random.h"
#include "tests/scenario/heap/cases.h"
#include "tests/scenario/heap/policy.h"

enum { SIZE = 64, COUNT = 100000, TAKEN = 3 * COUNT };

static bool freezes;
static enum heap_rekey policy;
static void **blocks;
static bool is_free[COUNT];
static struct link_key parent_key;
static uint64_t random_state = 1;

static void build(void)
{
    blocks = many_filled(COUNT, SIZE);
    for (size_t i = 0; i < COUNT; i++)
        if ((is_free[i] = random_below(&random_state, 10) < 7))
            free(hidden(blocks[i]));
    parent_key = heap_key_for(class_of(SIZE));
    CHECK(!freezes || heap_freeze() == 0);
}

static uint64_t garbage(size_t i)
{
    (void)i;
    return random_below(&random_state, UINT64_MAX);
}

/* A well-formed link to a block of the same run that is in use. */
static uint64_t forged(size_t i)
{
    const struct run *run = run_holding(offset_of(blocks[i]) / UNIT);
    size_t index = 0, start = run->unit * UNIT;
    while (!(peek(live_word(start + index * SIZE)) & granule_bit(start + index * SIZE)))
        index++;
    CHECK(link_decode(&parent_key, blocks[i], *(uint64_t *)blocks[i]) <= run->capacity);
    return link_encode(&parent_key, blocks[i], index + 1);
}

static int by_address(const void *a, const void *b)
{
    uintptr_t first = *(const uintptr_t *)a, second = *(const uintptr_t *)b;
    return (first > second) - (first < second);
}

/* Frees half of what is left, which makes the runs reusable, and then allocates until most of the
 * inherited free slots have been used again. */
static void check_only_free_slots_go_out(void)
{
    for (size_t i = 0; i < COUNT; i += 2) {
        if (!is_free[i])
            free(hidden(blocks[i]));
        is_free[i] = true;
    }
    void **taken = many_filled(TAKEN, SIZE);
    qsort(taken, TAKEN, sizeof *taken, by_address);
    for (size_t i = 1; i < TAKEN; i++)
        CHECK((uintptr_t)taken[i] >= (uintptr_t)taken[i - 1] + SIZE);
    size_t reused = 0;
    for (size_t i = 0; i < COUNT; i++) {
        bool went_out = bsearch(&blocks[i], taken, TAKEN, sizeof *taken, by_address);
        CHECK(is_free[i] || (!went_out && is_filled(blocks[i], SIZE, 1)));
        reused += went_out;
    }
    CHECK(reused > COUNT / 2);
}

static void overwrite_links(uint64_t (*link)(size_t i))
{
    for (size_t i = 0; i < COUNT; i++)
        if (is_free[i])
            *(uint64_t *)blocks[i] = link(i);
}

static void intact_links(void)
{
    continue_in_child(fork_worker(policy));
    check_only_free_slots_go_out();
}

static void garbage_links(void)
{
    overwrite_links(garbage);
    intact_links();
}

static void forged_links(void)
{
    overwrite_links(forged);
    intact_links();
}

static void corrupt_last_link(void)
{
    size_t i = COUNT - 1;
    while (!is_free[i])
        i--;
    *(uint64_t *)blocks[i] ^= UINT64_C(1) << 40;
}

static void start_with_one_corrupt_link(void)
{
    corrupt_last_link();
    continue_in_child(fork_worker(policy));
}

static void freeze_with_one_corrupt_link(void)
{
    corrupt_last_link();
    CHECK(heap_freeze() == 0);
}

/* Prints how many inherited links are still valid under the parent's key, and under the child's. */
static void count_links(void)
{
    continue_in_child(fork_worker(policy));
    struct link_key own_key = heap_key_for(class_of(SIZE));
    size_t all = 0, old = 0, own = 0;
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t link = *(uint64_t *)blocks[i];
        all += is_free[i];
        old += link_decode(&parent_key, blocks[i], link) <= UNIT / SIZE;
        own += link_decode(&own_key, blocks[i], link) <= UNIT / SIZE;
    }
    printf("%zu %zu %zu\n", all, old, own);
}

static void print_key(void)
{
    dprintf(STDOUT_FILENO, "%llx\n", (unsigned long long)brood_heap_key_id());
}

/* Prints the keys of a parent, two children, and a child of each of those. */
static void family_keys(void)
{
    print_key();
    for (int sibling = 0; sibling < 2; sibling++) {
        pid_t pid = fork_worker(policy);
        if (pid == 0) {
            print_key();
            continue_in_child(fork());
            print_key();
            _exit(0);
        }
        check_child_succeeds(pid);
    }
}

static void parent_secret_is_erased(void)
{
    static uint64_t inverted[KEYS_KEPT];
    for (int age = 0; age < KEYS_KEPT; age++)
        inverted[age] = heap.keys[age].epoch ? ~heap.keys[age].secret[0] : 0;
    continue_in_child(fork_worker(policy));
    for (int age = 0; age < KEYS_KEPT; age++) {
        uint64_t secret = ~inverted[age];
        CHECK(!inverted[age] || !memmem(&heap, sizeof heap, &secret, sizeof secret));
    }
    CHECK(!memmem(heap.thread_area.start, heap.thread_area.mapped, &parent_key, sizeof parent_key));
}

/* The very first call of the child must already distrust the parent's links. */
static void forged_links_without_handlers(void)
{
    overwrite_links(forged);
    continue_in_child(_Fork());
    void *first = malloc(SIZE);
    const struct run *run = run_holding(offset_of(first) / UNIT);
    CHECK(run->carved == 1 && run->epoch == heap_key_epoch() && heap.inherited_units > 0);
    free(first);
    check_only_free_slots_go_out();
}

static const struct test_case cases[] = {
    {CASE(intact_links)},
    {CASE(garbage_links)},
    {CASE(forged_links)},
    {CASE(start_with_one_corrupt_link)},
    {CASE(freeze_with_one_corrupt_link)},
    {CASE(count_links)},
    {CASE(family_keys)},
    {CASE(parent_secret_is_erased)},
    {CASE(forged_links_without_handlers)},
};

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    freezes = strcmp(argv[1], "frozen") == 0;
    policy = policy_named(argv[2]);
    build();
    find_case(cases, LENGTH(cases), argv[3])();
    return 0;
}
