/* resting NAME COUNT: one of the patterns below. Prints a line, and rests until its input ends. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/random.h"

#define KIB ((size_t)1024)
enum { PAGE = 4096, HANDED = 200000 };

static size_t count;
static sem_t has_worked;
static char *handed[HANDED];

static char *touched(char *block, size_t from, size_t to)
{
    if (!block)
        abort();
    memset(block + from, 1, to - from);
    return block;
}

static void *rest(void)
{
    sem_post(&has_worked);
    pause();
    return NULL;
}

static void in_resting_thread(void *(*work)(void *seed), uintptr_t seed)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, (void *)seed) != 0)
        abort();
    sem_wait(&has_worked);
}

static void *use_many_sizes(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    for (int i = 0; i < 5000; i++) {
        size_t size = 1 + random_below(&random, 64 << random_below(&random, 12));
        free(touched(malloc(size), 0, size));
    }
    return rest();
}

static void idle(void)
{
    for (size_t i = 0; i < count; i++)
        in_resting_thread(use_many_sizes, i);
}

static void sparse(void)
{
    for (size_t i = 0; i < count; i++)
        handed[i] = touched(malloc(KIB * KIB), KIB * KIB - PAGE, KIB * KIB);
}

static void *make_blocks(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    for (size_t i = 0; i < HANDED; i++) {
        size_t size = 16 + random_below(&random, KIB);
        handed[i] = touched(malloc(size), 0, size);
    }
    return rest();
}

static void handover(void)
{
    for (size_t i = 0; i < count; i++) {
        in_resting_thread(make_blocks, i);
        for (size_t j = 0; j < HANDED; j++)
            free(handed[j]);
    }
}

static void growing(void)
{
    for (size_t size = PAGE; size <= 2 * KIB * KIB; size += PAGE)
        for (size_t i = 0; i < count; i++)
            handed[i] = touched(realloc(handed[i], size), size - PAGE, size);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } patterns[] = {
        {"idle", idle}, {"sparse", sparse}, {"handover", handover}, {"growing", growing}};
    sem_init(&has_worked, 0, 0);
    for (size_t i = 0; argc == 3 && i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(argv[1], patterns[i].name) == 0) {
            count = strtoul(argv[2], NULL, 10);
            patterns[i].run();
            dprintf(STDOUT_FILENO, "%s\n", patterns[i].name);
            return read(STDIN_FILENO, &(char){0}, 1) != 0;
        }
    }
    fputs("usage: resting idle|sparse|handover|growing COUNT\n", stderr);
    return 2;
}
