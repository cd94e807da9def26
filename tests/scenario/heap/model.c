/* model SEED STEPS: random operations from several threads, with forks under every policy and one
 * freeze, against a model. The model is a table of the blocks that exist, each with its size and
 * its filling: the heap agrees with it if no block ever overlaps another or loses a byte.
 *
 * It calls the heap by its own names, so that it can run beside a sanitizer's malloc. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "allocator/block.h"
#include "allocator/generation.h"
#include "tests/bench/random.h"
#include "tests/scenario/heap/cases.h"
#include "tests/scenario/heap/policy.h"

enum { THREADS = 4, ROUNDS = 4, PLACES = 8192, FORKS_A_ROUND = 2, DEPTH_MAX = 2, CROWD = 48 };

/* A thread that works on a place has its lock. In a child, one that stays locked is lost. */
static struct place {
    _Atomic bool locked;
    unsigned char filling;
    char *block;
    size_t size, alignment;
} places[PLACES];

static size_t steps;
static _Atomic uint64_t seed_of_crowd;

static size_t random_size(uint64_t *random)
{
    static const size_t limits[] = {64, 64, 64, 64, 300, 300, 2000};
    uint64_t draw = random_below(random, 1000);
    size_t limit = draw < 2 ? MIB : draw < 10 ? 100 * KIB : limits[draw % LENGTH(limits)];
    return random_below(random, limit);
}

static void check_place(const struct place *place)
{
    CHECK(!place->block || (is_filled(place->block, place->size, place->filling) &&
                            heap_block_size(place->block) >= place->size));
}

static void empty_place(struct place *place)
{
    if (place->block)
        heap_check_size(place->block, place->alignment, place->size);
    heap_free(place->block);
    place->block = NULL;
}

static void change_place(struct place *place, uint64_t *random, bool is_shrinking)
{
    size_t size = random_size(random), alignment = GRANULE;
    uint64_t choice = random_below(random, 10);
    if (place->block && choice < 2) {
        CHECK((place->block = heap_resize(place->block, size)));
        CHECK(is_filled(place->block, smaller(size, place->size), place->filling));
    } else {
        empty_place(place);
        if (is_shrinking && random_below(random, 8))
            return;
        if (choice == 2)
            alignment <<= random_below(random, 13);
        place->block = choice == 2   ? heap_alloc_aligned(alignment, size)
                       : choice == 3 ? heap_alloc_zeroed(size)
                                     : heap_alloc(size);
        CHECK(place->block && (uintptr_t)place->block % alignment == 0);
        CHECK(choice != 3 || is_filled(place->block, size, 0));
    }
    place->size = size;
    place->alignment = alignment;
    place->filling = (unsigned char)(1 + random_below(random, 255));
    memset(place->block, place->filling, size);
}

/* Batches that come and go earn the deep row, which the steps that follow then use. */
static void swing(uint64_t *random)
{
    enum { BATCH = 500, SWINGS = 20 };
    size_t size = 1 + random_below(random, 64);
    char *blocks[BATCH];
    for (int round = 0; round < SWINGS; round++) {
        for (int i = 0; i < BATCH; i++) {
            CHECK((blocks[i] = heap_alloc(size)));
            *blocks[i] = (char)i;
        }
        for (int i = 0; i < BATCH; i++) {
            CHECK(*blocks[i] == (char)i);
            heap_free(blocks[i]);
        }
    }
}

/* Half the steps stay in a few places, where a thread mostly meets blocks of its own. */
static void take_steps(uint64_t *random, size_t count)
{
    size_t home = random_below(random, PLACES - 64);
    for (size_t step = 0; step < count; step++) {
        struct place *place =
            &places[step % 2 ? home + random_below(random, 64) : random_below(random, PLACES)];
        if (atomic_exchange_explicit(&place->locked, true, memory_order_acquire))
            continue;
        check_place(place);
        change_place(place, random, step > count / 4 * 3);
        atomic_store_explicit(&place->locked, false, memory_order_release);
        if (random_below(random, 5000) == 0)
            heap_trim();
        if (random_below(random, 10000) == 0)
            swing(random);
    }
}

static void check_and_empty_all(void)
{
    for (struct place *place = places; place < places + PLACES; place++) {
        if (!place->locked) {
            check_place(place);
            empty_place(place);
        }
    }
}

static void fork_and_go_on(uint64_t *random, int depth)
{
    uint64_t choice = random_below(random, depth ? 4 : 3);
    pid_t pid = choice == 3 ? fork() : fork_worker((enum heap_rekey)choice);
    if (pid == 0) {
        take_steps(random, steps / 2);
        if (depth + 1 < DEPTH_MAX)
            fork_and_go_on(random, depth + 1);
        check_and_empty_all();
        _exit(0);
    }
    check_child_succeeds(pid);
}

static void *work(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    take_steps(&random, steps);
    return NULL;
}

static void run_round(uint64_t *random)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, work, (void *)random_below(random, UINT64_MAX)));
    for (int i = 0; i < FORKS_A_ROUND; i++) {
        take_steps(random, steps / 8);
        fork_and_go_on(random, 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

/* More threads than the caches' budget has room for, with sizes whose runs keep emptying. */
static void *crowd_in(void *barrier)
{
    uint64_t random = seed_of_crowd++;
    for (int round = 0; round < 3; round++) {
        for (size_t step = 0; step < steps / 20; step++) {
            size_t size = (64 + 16 * random_below(&random, 4)) * KIB;
            char *block = heap_alloc(size);
            CHECK(block);
            block[0] = block[size - 1] = (char)step;
            take_steps(&random, 1);
            CHECK(block[0] == (char)step && block[size - 1] == (char)step);
            heap_free(block);
        }
        pthread_barrier_wait(barrier);
    }
    return NULL;
}

static void run_crowd(void)
{
    pthread_t threads[CROWD];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CROWD);
    for (int i = 0; i < CROWD; i++)
        CHECK(pthread_create(&threads[i], NULL, crowd_in, &barrier) == 0);
    for (int i = 0; i < CROWD; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    uint64_t random = strtoul(argv[1], NULL, 10);
    steps = strtoul(argv[2], NULL, 10);
    seed_of_crowd = random;
    heap_enter(); /* as malloc does before main */
    run_round(&random);
    if (random_below(&random, 2))
        continue_in_child(fork_worker((enum heap_rekey)random_below(&random, 3)));
    for (int round = 1; round < ROUNDS; round++) {
        run_round(&random);
        CHECK(round != 1 || heap_freeze() == 0);
    }
    run_crowd();
    check_and_empty_all();
    /* Nothing is lost either: every span since the freeze has come back. */
    heap_trim();
    CHECK(heap.used_units == 0);
    return 0;
}
