#include "daemon/runtimes/python/extension/visited.h"

#include <stddef.h>
#include <sys/mman.h>

enum {
    REGIONS = 1 << (VISITED_ADDRESS_BITS - VISITED_REGION_BITS),
    REGION_SIZE = 1 << (VISITED_REGION_BITS - VISITED_GRAIN_BITS - 3),
};

static void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct visited *visited_open(void)
{
    return map_zeros(sizeof(struct visited));
}

void visited_close(struct visited *visited)
{
    for (size_t i = 0; i < REGIONS; i++)
        if (visited->regions[i])
            munmap(visited->regions[i], REGION_SIZE);
    munmap(visited, sizeof *visited);
}

enum visited_answer visited_add(struct visited *visited, const void *object)
{
    uintptr_t address = (uintptr_t)object;
    uint64_t **region = &visited->regions[(address >> VISITED_REGION_BITS) % REGIONS];
    if (!*region && !(*region = map_zeros(REGION_SIZE)))
        return VISITED_NO_MEMORY;
    uint32_t grain = (uint32_t)address >> VISITED_GRAIN_BITS;
    uint64_t *word = &(*region)[grain / 64], bit = 1ULL << grain % 64;
    if (*word & bit)
        return VISITED_BEFORE;
    *word |= bit;
    return VISITED_NEW;
}
