/* The benchmarks' C jobs. The setting `mib` builds a fragmented heap of that size for them to
 * touch, and `build_seconds` keeps the build busy for that long. */
#include "daemon/util/clock.h"
#include "tests/bench/random.h"
#include "tests/bench/spin.h"

#include <brood/module.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The blocks that PHP makes for one item of fork.php. */
enum { OBJECT_SIZE = 80, NAME_SIZE = 40, ARRAY_SIZE = 56, ELEMENTS_SIZE = 160 };
enum { ITEM_BYTES = OBJECT_SIZE + NAME_SIZE + ARRAY_SIZE + ELEMENTS_SIZE + sizeof(void *) };

struct item {
    uint64_t index;
    char *name;
    uint64_t **array;
    bool written;
};

static struct item **items; /* NULL where one was freed; the middle one never is */
static size_t item_count;

static void *allocate(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

static struct item *item_new(uint64_t index)
{
    struct item *item = allocate(OBJECT_SIZE);
    *item = (struct item){index, allocate(NAME_SIZE), allocate(ARRAY_SIZE), false};
    memcpy(item->name, "item", sizeof "item");
    *item->array = allocate(ELEMENTS_SIZE);
    **item->array = index;
    return item;
}

static void item_free(struct item *item)
{
    free(*item->array);
    free(item->array);
    free(item->name);
    free(item);
}

static void build_items(size_t bytes)
{
    uint64_t seed = 1;
    item_count = 1 + bytes / ITEM_BYTES;
    items = allocate(item_count * sizeof(struct item *));
    for (size_t i = 0; i < item_count; i++)
        items[i] = item_new(i);
    for (size_t i = 0; i < item_count; i++)
        if (random_below(&seed, 10) < 3 && i != item_count / 2) {
            item_free(items[i]);
            items[i] = NULL;
        }
}

static uint64_t number(const char *text)
{
    return text ? strtoull(text, NULL, 10) : 0;
}

/* touch COUNT SEED: reads COUNT random living items, makes COUNT allocations of their sizes, and
 * writes to the dataset. Says whether an earlier job's write was there. */
static void touch(brood_job *job, void *context)
{
    static const size_t sizes[] = {OBJECT_SIZE, NAME_SIZE, ARRAY_SIZE, ELEMENTS_SIZE};
    static void *kept;
    uint64_t count = number(brood_arg(job, 0).ptr), seed = number(brood_arg(job, 1).ptr);
    (void)context;
    for (size_t i = 0; i < count; i++) {
        size_t index = random_below(&seed, item_count);
        while (!items[index])
            index = (index + 1) % item_count;
        if (items[index]->index != index)
            brood_reply_error(job, "item %zu is damaged", index);
        void **block = allocate(sizes[i % 4]);
        *block = kept;
        kept = block;
    }
    struct item *middle = items[item_count / 2];
    brood_reply_text(job, middle->written ? "written" : "pristine");
    middle->written = true;
}

/* hold FIFO: keeps the worker until someone has opened and closed the other end. */
static void hold(brood_job *job, void *context)
{
    (void)context;
    int fd = open(brood_arg(job, 0).ptr, O_RDONLY);
    brood_reply_int(job, read(fd, &(char){0}, 1));
    close(fd);
}

static void echo(brood_job *job, void *context)
{
    (void)context;
    brood_reply_string(job, brood_arg(job, 0).ptr, brood_arg(job, 0).len);
}

static void spin_steps(brood_job *job, void *context)
{
    (void)context;
    spin(number(brood_arg(job, 0).ptr));
    brood_reply_status(job, "OK");
}

static void sleep_ms(brood_job *job, void *context)
{
    (void)context;
    usleep(1000 * number(brood_arg(job, 0).ptr));
    brood_reply_status(job, "OK");
}

/* c.name KEY: the last cell of the row. */
static void last_cell(brood_job *job, void *table)
{
    brood_str key = brood_arg(job, 0);
    const brood_row *row = brood_row_find(table, key.ptr, key.len, NULL);
    brood_reply_text(job, row ? brood_cell(table, row, brood_column_count(table) - 1).ptr : NULL);
}

int brood_module_build(brood_module *module)
{
    double end = clock_seconds() + (double)number(brood_setting(module, "build_seconds"));
    build_items(number(brood_setting(module, "mib")) << 20);
    while (clock_seconds() < end)
        spin(1000);

    brood_register(module, "touch", touch, NULL);
    brood_register(module, "hold", hold, NULL);
    brood_register(module, "c.echo", echo, NULL);
    brood_register(module, "spin", spin_steps, NULL);
    brood_register(module, "sleep", sleep_ms, NULL);
    if (brood_table_named("t"))
        brood_register(module, "c.name", last_cell, (void *)brood_table_named("t"));
    return 0;
}
