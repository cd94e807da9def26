/* workloads NAME COUNT [SIZE [LENGTH]]: one of the allocation patterns below. Prints a checksum of
 * what it read back from its blocks, which is the same on every allocator. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/random.h"

enum { THREADS = 8, WINDOW = 64, CHURN_BLOCKS = 100000, LARGE_BLOCKS = 200, PAGE = 4096 };
enum { CROWD = 64, BATCH = 256, BATCHES = 64 };

static size_t count, block_size, batch_length;
static _Atomic uint64_t checksum;

static unsigned char *marked_block(size_t size)
{
    unsigned char *block = malloc(size);
    if (!block)
        abort();
    block[0] = (unsigned char)size;
    return block;
}

static uint64_t read_and_free(unsigned char *block)
{
    uint64_t mark = block ? block[0] : 0;
    free(block);
    return mark;
}

static void free_all(unsigned char **blocks, size_t length, uint64_t sum)
{
    for (size_t i = 0; i < length; i++)
        sum += read_and_free(blocks[i]);
    checksum += sum;
}

static void in_threads(size_t length, void *(*work)(void *number))
{
    pthread_t threads[CROWD];
    for (size_t i = 0; i < length; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)i) != 0)
            abort();
    for (size_t i = 0; i < length; i++)
        pthread_join(threads[i], NULL);
}

/* Left to itself, the scheduler may keep two threads on one processor for the whole of a run. */
static void pin_thread(size_t number)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) != 0)
        abort();
    size_t skipped = number % (size_t)CPU_COUNT(&set);
    int processor = 0;
    while (!CPU_ISSET(processor, &set) || skipped-- > 0)
        processor++;
    CPU_ZERO(&set);
    CPU_SET(processor, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        abort();
}

static void *replace_in_turn(void *number)
{
    unsigned char *blocks[WINDOW] = {0};
    pin_thread((uintptr_t)number);
    uint64_t random = (uintptr_t)number, sum = 0;
    for (size_t i = 0, end = count; i < end; i++) {
        sum += read_and_free(blocks[i % WINDOW]);
        blocks[i % WINDOW] = marked_block(16 + random_below(&random, 1024));
    }
    free_all(blocks, WINDOW, sum);
    return NULL;
}

static void threads(void)
{
    in_threads(THREADS, replace_in_turn);
}

static void *replace_medium(void *number)
{
    unsigned char *blocks[8] = {0};
    uint64_t random = (uintptr_t)number, sum = 0;
    for (size_t i = 0, end = count; i < end; i++) {
        sum += read_and_free(blocks[i % 8]);
        blocks[i % 8] = marked_block(1 + random_below(&random, 64 << random_below(&random, 12)));
    }
    free_all(blocks, 8, sum);
    return NULL;
}

static void crowd(void)
{
    in_threads(CROWD, replace_medium);
}

static unsigned char **new_list(size_t length)
{
    unsigned char **blocks = calloc(length, sizeof *blocks);
    if (!blocks)
        abort();
    return blocks;
}

static void replace_at_random(uint64_t random)
{
    unsigned char **blocks = new_list(CHURN_BLOCKS);
    uint64_t sum = 0;
    for (size_t i = 0, end = count; i < end; i++) {
        size_t place = random_below(&random, CHURN_BLOCKS);
        sum += read_and_free(blocks[place]);
        blocks[place] = marked_block(16 + random_below(&random, 256));
    }
    free_all(blocks, CHURN_BLOCKS, sum);
    free(blocks);
}

static void churn(void)
{
    replace_at_random(1);
}

static void *churn_pinned(void *number)
{
    pin_thread((uintptr_t)number);
    replace_at_random((uintptr_t)number);
    return NULL;
}

static void churns(void)
{
    in_threads(2, churn_pinned);
}

static void batches(void)
{
    size_t size = block_size, length = batch_length;
    unsigned char **blocks = new_list(length);
    for (size_t done = 0; done < count; done += length) {
        for (size_t i = 0; i < length; i++)
            blocks[i] = marked_block(size);
        free_all(blocks, length, 0);
    }
    free(blocks);
}

static struct {
    _Alignas(128) _Atomic size_t made;
    _Alignas(128) _Atomic size_t freed;
    _Alignas(128) unsigned char *batches[BATCHES][BATCH];
} queue;

/* Without a size, the blocks have mixed sizes. */
static void *make_or_free(void *number)
{
    bool is_maker = number != NULL;
    uint64_t random = 1;
    size_t size = block_size;
    pin_thread(is_maker);
    for (size_t turn = 0; turn < count / BATCH; turn++) {
        while (is_maker ? turn - queue.freed == BATCHES : turn == queue.made)
            sched_yield();
        unsigned char **batch = queue.batches[turn % BATCHES];
        if (is_maker) {
            for (size_t i = 0; i < BATCH; i++)
                batch[i] = marked_block(size ? size : 16 + random_below(&random, 256));
            queue.made++;
        } else {
            free_all(batch, BATCH, 0);
            queue.freed++;
        }
    }
    return NULL;
}

static void remote(void)
{
    in_threads(2, make_or_free);
}

static void large(void)
{
    static unsigned char *blocks[LARGE_BLOCKS];
    uint64_t random = 1, sum = 0;
    for (size_t i = 0; i < count; i++) {
        size_t place = random_below(&random, LARGE_BLOCKS);
        size_t least = (size_t)64 << 10 << random_below(&random, 7);
        size_t size = least + random_below(&random, least);
        sum += read_and_free(blocks[place]);
        blocks[place] = marked_block(size);
        for (size_t offset = PAGE; offset < size; offset += PAGE)
            blocks[place][offset] = 1;
    }
    free_all(blocks, LARGE_BLOCKS, sum);
}

static void vast(void)
{
    size_t size = count << 20;
    checksum = read_and_free(memset(marked_block(size), 1, size));
}

static void tiny(void)
{
    checksum = read_and_free(marked_block(count));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } workloads[] = {
        {"threads", threads}, {"churn", churn},   {"remote", remote},
        {"large", large},     {"tiny", tiny},     {"crowd", crowd},
        {"vast", vast},       {"churns", churns}, {"batches", batches},
    };
    for (size_t i = 0; argc >= 3 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            count = strtoul(argv[2], NULL, 10);
            block_size = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
            batch_length = argc > 4 ? strtoul(argv[4], NULL, 10) : 1;
            workloads[i].run();
            printf("%llu\n", (unsigned long long)checksum);
            return 0;
        }
    }
    fputs("usage: workloads NAME COUNT [SIZE [LENGTH]]\n", stderr);
    return 2;
}
