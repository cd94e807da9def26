#include "allocator/run.h"

#include "allocator/span.h"

/* The fewest units whose tail wastes no more than a thirty-second. */
size_t heap_run_units(size_t size)
{
    size_t units = round_up(size, UNIT) / UNIT;
    while (units * UNIT % size > units * UNIT / 32)
        units++;
    return units;
}

void heap_unit_retag(size_t unit, uint64_t owner, unsigned size_class)
{
    /* A unit stays in its inbox whatever becomes of it, but a child has no inherited inbox. */
    _Atomic uint64_t *word = tag_at(unit);
    uint64_t old = peek(word), tag = owner | size_class << TAG_CLASS_SHIFT;
    while (!atomic_compare_exchange_weak(word, &old,
                                         is_inherited(old) ? tag : tag | (old & TAG_QUEUED))) {
    }
}

static void retag(const struct run *run, uint64_t owner, unsigned size_class)
{
    for (size_t unit = run->unit; unit < run->unit + run->units; unit++)
        heap_unit_retag(unit, owner, size_class);
}

struct run *heap_run_create(unsigned size_class, uint64_t owner)
{
    size_t size = class_size(size_class);
    enum span_use use = size <= UNIT / 4 ? SPAN_FOR_SMALL : SPAN_FOR_LARGER;
    struct span_request request = {.units = heap_run_units(size), .alignment = UNIT, .use = use};
    struct run *run = heap_span_take(request, NULL);
    if (!run)
        return NULL;
    for (size_t unit = run->unit + 1; unit < run->unit + run->units; unit++)
        run_at(unit)->unit = run->unit;
    run->epoch = heap_key_epoch();
    run->reciprocal = UINT32_MAX / (uint32_t)size + 1;
    run->slot_granules = (uint16_t)(size / GRANULE);
    run->head = run->carved = 0;
    run->room = run->capacity = (uint16_t)(run->units * UNIT / size);
    retag(run, owner, size_class);
    /* As with a descriptor, a store must be the first touch of a new page of the bitmap. */
    poke(live_word(run->unit * UNIT), 0);
    return run;
}

void heap_run_release(struct run *run)
{
    retag(run, heap.nobody, CLASS_NONE);
    heap_span_release(run->unit, run->units);
}

static char *lowest_slot(size_t offset, uint64_t bits)
{
    return heap.base + offset + (size_t)__builtin_ctzl(bits) * GRANULE;
}

/* The live bit falls before the pending one, so the block never looks allocated in between. */
static void settle_word(size_t offset, uint64_t freed)
{
    poke(live_word(offset), peek(live_word(offset)) & ~freed);
    atomic_fetch_and(pending_word(offset), ~freed);
}

/* Makes a run that is all pending as good as new, which touches none of its blocks. */
static void renew(struct run *run)
{
    /* A child that is forked meanwhile must expect no links here. */
    run->head = run->carved = 0;
    size_t end = (run->unit + run->units) * UNIT;
    /* As settle_word does, but there is no bit left for another thread to set. */
    for (size_t offset = run->unit * UNIT; offset < end; offset += WORD_BYTES) {
        poke(live_word(offset), 0);
        atomic_store_explicit(pending_word(offset), 0, memory_order_release);
    }
    run->room = run->capacity;
}

/* An atomic operation waits for the stores before it, and the blocks may be in another processor's
 * cache. So all the links are written first. */
void heap_run_gather(struct run *run, const struct link_key *key, size_t unit)
{
    if (run->room == 0 && heap_run_is_all_pending(run)) {
        renew(run);
        return;
    }
    uint64_t freed[UNIT / WORD_BYTES];
    for (size_t word = 0; word < UNIT / WORD_BYTES; word++) {
        size_t offset = unit * UNIT + word * WORD_BYTES;
        freed[word] = atomic_load(pending_word(offset));
        uint64_t twice = freed[word] & ~peek(live_word(offset));
        if (twice)
            heap_die_of_pointer(USE_FREE, lowest_slot(offset, twice));
        for (uint64_t bits = freed[word]; bits; bits &= bits - 1)
            run_put(run, key, lowest_slot(offset, bits));
    }
    for (size_t word = 0; word < UNIT / WORD_BYTES; word++)
        if (freed[word])
            settle_word(unit * UNIT + word * WORD_BYTES, freed[word]);
}

void heap_run_carve(struct run *run, const struct link_key *key, struct cached_slot *entries,
                    size_t count)
{
    const struct link_key own = *key;
    size_t size = slot_size(run);
    char *slot = unit_start(run->unit) + run->carved * size;
    /* Within a chunk, a slot's address alone tells its word. */
    for (struct cached_slot *entry = entries + count; entry > entries;) {
        uintptr_t words =
            (uintptr_t)live_word(offset_of(slot)) - (uintptr_t)slot / WORD_BYTES * sizeof(uint64_t);
        const char *chunk_end = (char *)round_up((uintptr_t)slot + 1, CHUNK);
        for (; entry > entries && slot < chunk_end; slot += size) {
            link_cached(&own, slot);
            *--entry = (struct cached_slot){slot, (_Atomic uint64_t *)words +
                                                      (uintptr_t)slot / WORD_BYTES};
        }
    }
    /* A child that is forked meanwhile must not expect the links before they are there. */
    atomic_signal_fence(memory_order_seq_cst);
    run->carved += count;
    run->room -= count;
}

struct cached_slot *heap_run_put_cached(struct run *run, struct cached_slot *top,
                                        const struct cached_slot *bottom)
{
    struct run copy = *run; /* the stores to links would keep the run's fields out of registers */
    const struct cached_slot *old_top = top;
    uintptr_t start = (uintptr_t)unit_start(run->unit);
    size_t within = (uintptr_t)top[-1].slot - start;
    do
        list_push_cached(&copy, (--top)->slot, slot_index(&copy, within));
    while (top > bottom && (within = (uintptr_t)top[-1].slot - start) < copy.units * UNIT);
    run->head = copy.head;
    run->room += old_top - top;
    return top;
}

size_t heap_run_count_allocated(const struct run *run)
{
    size_t count = 0, end = (run->unit + run->units) * UNIT;
    for (size_t offset = run->unit * UNIT; offset < end; offset += WORD_BYTES)
        count += (size_t)__builtin_popcountl(peek(live_word(offset)) & ~peek(pending_word(offset)));
    return count;
}

bool heap_run_is_all_pending(const struct run *run)
{
    size_t count = 0, end = (run->unit + run->units) * UNIT;
    for (size_t offset = run->unit * UNIT; offset < end; offset += WORD_BYTES) {
        uint64_t pending = atomic_load(pending_word(offset));
        if (pending != peek(live_word(offset)))
            return false;
        count += (size_t)__builtin_popcountl(pending);
    }
    return count == run->capacity;
}

void heap_run_reclaim(struct run *run)
{
    renew(run);
    heap_run_release(run);
}

void heap_run_purge_pending(const struct run *run)
{
    size_t size = slot_size(run), from = run->unit * UNIT;
    for (size_t offset = from, end = from + run->capacity * size; offset <= end; offset += size) {
        if (offset < end && atomic_load(pending_word(offset)) & granule_bit(offset))
            continue;
        heap_os_discard(heap.base + from, offset - from);
        from = offset + size;
    }
}

void heap_run_transfer(struct run *run, const struct link_key *key, uint64_t owner)
{
    retag(run, owner, class_at(run->unit));
    for (size_t unit = run->unit; unit < run->unit + run->units; unit++)
        heap_run_gather(run, key, unit);
}

void heap_run_abandon(struct run *run, const struct link_key *key)
{
    unsigned size_class = class_at(run->unit);
    if (run->room == run->capacity) {
        list_erase(run, key);
        heap_run_release(run);
    } else if (run->room) {
        ring_add(&heap.now->orphans[size_class], run);
    }
}

/* Walks the words of a run's bitmap, knowing which bits of each are carved slots. */
struct slot_walk {
    size_t offset; /* of the word */
    uint64_t slots;
    size_t next, end; /* the offsets of the first slot in a later word, and of the first uncarved */
    size_t size;
    uint64_t pattern; /* the slots of a word that starts with one */
};

static struct slot_walk walk_slots(const struct run *run)
{
    struct slot_walk walk = {.next = run->unit * UNIT, .size = slot_size(run)};
    walk.end = walk.next + run->carved * walk.size;
    for (size_t offset = 0; offset < WORD_BYTES; offset += walk.size)
        walk.pattern |= granule_bit(offset);
    return walk;
}

static inline bool next_word(struct slot_walk *walk)
{
    if (walk->next >= walk->end)
        return false;
    walk->offset = walk->next - walk->next % WORD_BYTES;
    walk->slots = walk->pattern << walk->next / GRANULE % 64;
    walk->next = walk->offset + (63 - (size_t)__builtin_clzl(walk->slots)) * GRANULE + walk->size;
    if (walk->end < walk->offset + WORD_BYTES)
        walk->slots &= granule_bit(walk->end) - 1;
    return true;
}

void heap_run_check(const struct run *run)
{
    struct link_key key;
    if (!heap_key_recall(run->epoch, class_at(run->unit), &key))
        return;
    for (struct slot_walk walk = walk_slots(run); next_word(&walk);) {
        for (uint64_t bits = walk.slots & ~peek(live_word(walk.offset)); bits; bits &= bits - 1) {
            const char *slot = lowest_slot(walk.offset, bits);
            if (link_decode(&key, slot, *(const link_word *)slot) > run->carved)
                heap_die_of_link(&key, slot);
        }
    }
}

void heap_run_convert(struct run *run)
{
    unsigned size_class = class_at(run->unit);
    /* Fork may have cut a thread off between marking a new slot and counting it. */
    size_t uncarved = run->unit * UNIT + run->carved * slot_size(run);
    if (run->carved < run->capacity && peek(live_word(uncarved)) & granule_bit(uncarved))
        run->carved++;
    heap_run_check(run);

    retag(run, heap.nobody, size_class);
    bool is_empty = heap_run_count_allocated(run) == 0;
    struct link_key key = heap_key_for(size_class);
    run->epoch = heap_key_epoch();
    run->head = 0;
    run->room = is_empty ? run->capacity : run->capacity - run->carved;
    for (struct slot_walk walk = walk_slots(run); next_word(&walk);) {
        uint64_t freed = atomic_load(pending_word(walk.offset));
        if (freed)
            settle_word(walk.offset, freed);
        uint64_t bits = is_empty ? 0 : walk.slots & ~peek(live_word(walk.offset));
        for (; bits; bits &= bits - 1)
            run_put(run, &key, lowest_slot(walk.offset, bits));
    }
    if (is_empty) {
        /* Fork may have cut renew off, which leaves bits beyond the carved slots. */
        size_t end = (run->unit + run->units) * UNIT;
        for (size_t offset = run->unit * UNIT; offset < end; offset += WORD_BYTES)
            if (atomic_load(pending_word(offset)))
                settle_word(offset, UINT64_MAX);
        /* This erases the old links without copying their pages. */
        if (run->unit >= heap.frozen_units)
            heap_os_purge(unit_start(run->unit), run->units * UNIT);
        run->carved = 0;
    }
    heap_run_abandon(run, &key);
}
