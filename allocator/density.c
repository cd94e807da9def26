#include "allocator/density.h"

#include <sys/mman.h>

/* A process takes this much before its first sample, so a short life makes no system call here. */
#define UNSAMPLED_UNITS CHUNK_UNITS
#define SAMPLE_UNITS CHUNK_UNITS
/* A probe is a cheaper sample, which can only renew credit: a hole in a block's new huge page. */
#define PROBE_UNITS (CHUNK_UNITS / 8)
/* Stacks and roomy buffers are touched at one end, so a vast block's ends stay on small pages. */
#define END_UNITS (CHUNK_UNITS / 16)
/* In chunks. The next sample is due when only the reserve is left, which is for the rest of the
 * block that the sample ends in. */
enum { CREDIT_MIN = 8, RESERVE = 3 };
/* What the heap itself may add to a sample, in new descriptors and huge pages. */
enum { OWN_FAULTS = 16 };

static size_t sample_units(const struct density *density)
{
    return density->sample_units[SPAN_FOR_SMALL] + density->sample_units[SPAN_FOR_LARGER];
}

static bool is_sample_complete(const struct density *density)
{
    return density->is_probing || sample_units(density) >= SAMPLE_UNITS;
}

/* The credit is also what can be wasted if the program turns to sparse blocks, so it follows the
 * memory that is known to be resident. */
static size_t credit_for(const struct density *density, enum span_use use)
{
    size_t chunks = smaller(heap.used_units / CHUNK_UNITS, density->huge_chunks);
    return RESERVE + larger(CREDIT_MIN, use == SPAN_FOR_SMALL ? 2 * chunks : chunks / 2);
}

void heap_density_judge(size_t more_units)
{
    struct density *density = &heap.now->density;
    density->all_units += more_units;
    if (!is_sample_complete(density))
        return;
    size_t units = sample_units(density), pages = units * UNIT / heap_os_page_size();
    size_t faults = heap_os_faults() - density->faults_before;
    for (enum span_use use = 0; use < SPAN_USES; use++) {
        /* More faults than pages came from other memory, and may hide a sparse sample. */
        size_t most = use == SPAN_FOR_SMALL ? 3 * pages : pages + pages / 4 + OWN_FAULTS;
        bool is_dense = faults >= pages - pages / 8 && faults <= most;
        if (density->sample_units[use] >= units / 4)
            density->credit[use] = is_dense ? credit_for(density, use) : 0;
        density->sample_units[use] = 0;
    }
    density->is_probing = false;
}

bool heap_density_has_credit(void)
{
    const size_t *credit = heap.now->density.credit;
    return (credit[SPAN_FOR_SMALL] || credit[SPAN_FOR_LARGER]) && !heap.shuns_huge_pages;
}

/* Its place varies, or blocks of one size would all be probed in the same part. */
static void probe(struct density *density, size_t unit, size_t units, enum span_use use)
{
    unit += density->huge_chunks * PROBE_UNITS % (units - PROBE_UNITS + 1);
    heap_os_discard(unit_start(unit), PROBE_UNITS * UNIT);
    heap_density_sample(PROBE_UNITS, use);
    density->is_probing = true;
}

bool heap_density_open_chunk(size_t unit, size_t units, enum span_use use)
{
    struct density *density = &heap.now->density;
    bool is_sample_due = density->credit[use] <= RESERVE && !is_sample_complete(density);
    bool probes = is_sample_due && units >= PROBE_UNITS && sample_units(density) == 0;
    chunk_at(unit)->is_huge =
        density->credit[use] && (probes || !is_sample_due) && !heap.shuns_huge_pages;
    if (!chunk_at(unit)->is_huge)
        return false;
    density->credit[use]--;
    density->huge_chunks++;
    heap_os_make_huge(unit_start(unit));
    if (probes)
        probe(density, unit, units, use);
    return true;
}

void heap_density_sample(size_t units, enum span_use use)
{
    struct density *density = &heap.now->density;
    if (sample_units(density) == 0) {
        if (!units || density->all_units <= UNSAMPLED_UNITS || density->credit[use] > RESERVE)
            return;
        density->faults_before = heap_os_faults();
    }
    density->sample_units[use] += units;
}

static void advise_chunks(size_t from, size_t to, bool is_vast)
{
    heap_os_advise(unit_start(from), (to - from) * UNIT, is_vast ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    for (size_t unit = from; unit < to; unit += CHUNK_UNITS)
        chunk_at(unit)->is_vast = is_vast;
}

void heap_density_open_vast(size_t unit, size_t units)
{
    if (!heap.shuns_huge_pages)
        advise_chunks(round_up(unit + END_UNITS, CHUNK_UNITS),
                      (unit + units - END_UNITS) / CHUNK_UNITS * CHUNK_UNITS, true);
}

void heap_density_close(size_t unit, size_t units)
{
    size_t from = unit - unit % CHUNK_UNITS, end = round_up(unit + units, CHUNK_UNITS);
    while (from < end && !chunk_at(from)->is_vast)
        from += CHUNK_UNITS;
    if (from < end)
        advise_chunks(from, end, false);
}
