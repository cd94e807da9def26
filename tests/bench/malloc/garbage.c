/* A module that builds `mib` of blocks and frees a third of them at random. Its job
 * `scratch BYTES` fills and frees that much, in one block if BYTES is odd and else in small ones.
 */
#include "tests/bench/random.h"

#include <brood/module.h>
#include <stdlib.h>
#include <string.h>

static uint64_t random_state = 1;

struct block {
    struct block *next;
};

static struct block *push(struct block *next, size_t size)
{
    struct block *block = malloc(size);
    if (!block)
        abort();
    memset(block, 1, size);
    block->next = next;
    return block;
}

static struct block *small_blocks(size_t bytes)
{
    struct block *list = NULL;
    for (size_t done = 0, size; done < bytes; done += size) {
        size = 16 * (1 + random_below(&random_state, 64));
        list = push(list, size);
    }
    return list;
}

static void pop(struct block **list)
{
    struct block *first = *list;
    *list = first->next;
    free(first);
}

static void scratch(brood_job *job, void *dataset)
{
    (void)dataset;
    size_t bytes = strtoul(brood_arg(job, 0).ptr, NULL, 10);
    for (struct block *list = bytes % 2 ? push(NULL, bytes) : small_blocks(bytes); list;)
        pop(&list);
    brood_reply_int(job, (int64_t)bytes);
}

int brood_module_build(brood_module *module)
{
    struct block *dataset = small_blocks(strtoul(brood_setting(module, "mib"), NULL, 10) << 20);
    for (struct block **at = &dataset; *at;) {
        if (random_below(&random_state, 3) == 0)
            pop(at);
        else
            at = &(*at)->next;
    }
    brood_register(module, "scratch", scratch, dataset);
    return 0;
}
