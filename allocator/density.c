#include "allocator/density.h"

/* A process takes this much before its first sample, so a short life makes no system call here. */
#define UNSAMPLED_UNITS CHUNK_UNITS
#define SAMPLE_UNITS CHUNK_UNITS
/* In chunks. The next sample is due when only the reserve is left, which is for the rest of the
 * block that the sample ends in. */
enum { CREDIT_MIN = 8, RESERVE = 3 };

static size_t sample_units(const struct density *density)
{
    return density->sample_units[SPAN_FOR_SMALL] + density->sample_units[SPAN_FOR_LARGER];
}

/* The credit is also what can be wasted if the program turns to sparse blocks. */
static size_t credit_for(enum span_use use)
{
    size_t chunks = heap.used_units / CHUNK_UNITS;
    return RESERVE + larger(CREDIT_MIN, use == SPAN_FOR_SMALL ? 2 * chunks : chunks / 2);
}

void heap_density_judge(void)
{
    struct density *density = &heap.now->density;
    size_t units = sample_units(density);
    if (units < SAMPLE_UNITS)
        return;
    size_t pages = units * UNIT / heap_os_page_size();
    size_t faults = heap_os_faults() - density->faults_before;
    for (enum span_use use = 0; use < SPAN_USES; use++) {
        /* More faults than pages came from other memory, and may hide a sparse sample. */
        size_t most = use == SPAN_FOR_SMALL ? 3 * pages : pages + pages / 4;
        bool is_dense = faults >= pages - pages / 8 && faults <= most;
        if (density->sample_units[use] >= units / 4)
            density->credit[use] = is_dense ? credit_for(use) : 0;
        density->sample_units[use] = 0;
    }
}

bool heap_density_has_credit(enum span_use use)
{
    const struct density *density = &heap.now->density;
    size_t kept = sample_units(density) < SAMPLE_UNITS ? RESERVE : 0;
    return density->credit[use] > kept && !heap.shuns_huge_pages;
}

bool heap_density_open_chunk(size_t unit, enum span_use use)
{
    chunk_at(unit)->is_huge = heap_density_has_credit(use);
    if (!chunk_at(unit)->is_huge)
        return false;
    heap.now->density.credit[use]--;
    heap_os_make_huge(unit_start(unit));
    return true;
}

void heap_density_sample(size_t units, enum span_use use)
{
    struct density *density = &heap.now->density;
    density->all_units += units;
    if (density->all_units <= UNSAMPLED_UNITS)
        return;
    if (units && sample_units(density) == 0)
        density->faults_before = heap_os_faults();
    density->sample_units[use] += units;
}
