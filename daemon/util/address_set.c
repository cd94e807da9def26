#include "daemon/util/address_set.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

enum {
    ADDRESS_BITS = 48,
    REGION_BITS = 31, /* each region of the address space has a bitmap of its own */
    GRAIN_BITS = 4,
    REGIONS = 1 << (ADDRESS_BITS - REGION_BITS),
    REGION_GRAINS = 1 << (REGION_BITS - GRAIN_BITS),
};

struct address_set {
    uint64_t *bitmaps[REGIONS]; /* NULL until an object in that region is added */
};

static void *map_zeros(size_t size)
{
    void *zeros = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (zeros == MAP_FAILED)
        return NULL;
    madvise(zeros, size, MADV_NOHUGEPAGE);
    return zeros;
}

struct address_set *address_set_new(void)
{
    return map_zeros(sizeof(struct address_set));
}

void address_set_free(struct address_set *set)
{
    for (size_t i = 0; i < REGIONS; i++)
        if (set->bitmaps[i])
            munmap(set->bitmaps[i], REGION_GRAINS / 8);
    munmap(set, sizeof *set);
}

enum address_set_answer address_set_add(struct address_set *set, const void *object)
{
    uintptr_t address = (uintptr_t)object;
    uint64_t **bitmap = &set->bitmaps[(address >> REGION_BITS) % REGIONS];
    if (!*bitmap && !(*bitmap = map_zeros(REGION_GRAINS / 8)))
        return ADDRESS_SET_NO_MEMORY;
    size_t grain = (address >> GRAIN_BITS) % REGION_GRAINS;
    uint64_t *word = &(*bitmap)[grain / 64], bit = 1ULL << grain % 64;
    if (*word & bit)
        return ADDRESS_SET_KNOWN;
    *word |= bit;
    return ADDRESS_SET_NEW;
}
