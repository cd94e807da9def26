/* The heap's data, and the arithmetic that leads from an address to it.
 *
 * There are three areas, with unmapped gaps around them: the blocks, one `struct chunk` for each
 * 2 MiB of blocks, and the `struct generation`. Blocks lie in spans of 16 KiB units. A span is
 * free, one large block, or a run of slots of one size class. */
#pragma once

#include <stdalign.h>

#include "allocator/area.h"
#include "allocator/heap.h"
#include "allocator/key.h"
#include "allocator/os.h"
#include "allocator/size_class.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define assume(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define INTERNAL __attribute__((visibility("hidden")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define UNIT ((size_t)16 << 10)
#define CHUNK HUGE_PAGE
#define CHUNK_UNITS (CHUNK / UNIT)
#define UNIT_GRANULES (UNIT / GRANULE)
#define WORD_BYTES (64 * GRANULE) /* what one word of a bitmap covers */
#define CHUNK_WORDS (CHUNK / WORD_BYTES)

/* A unit's tag is generation << 32 | thread << 14 | TAG_QUEUED | class << 6. One comparison tells a
 * thread that it owns the run, that no fork has happened and that no free is pending there. What
 * is left of the tag is then the offset of the class's bin. Thread 0 is nobody. A large block tags
 * its first unit alone. */
enum { TAG_CLASS_SHIFT = 6, TAG_THREAD_SHIFT = 14, TAG_GENERATION_SHIFT = 32 };
#define TAG_CLASS (UINT64_C(0x7f) << TAG_CLASS_SHIFT)
#define TAG_QUEUED (UINT64_C(0x80) << TAG_CLASS_SHIFT) /* the unit is in an inbox */

/* Describes the span that starts at its unit. In a run that has an owner:
 *   room = slots on the free list + capacity - carved
 *   room > 0 exactly when the run is on its owner's list
 *   a slot below `carved` is live, or holds a valid link under the key of `epoch`
 * The last holds at every instant and in every run, so a child can check the runs of a thread that
 * fork cut off in mid-call. */
struct run {
    struct run *next, *previous;
    uint32_t
        unit; /* the span's first; also set in each unit of a run and the last of a free span */
    uint32_t units;
    union {
        uint32_t epoch;
        uint32_t dirty_units; /* of a free span */
        uint32_t block_units; /* of a large block; the rest of its span is room to grow */
    };
    uint32_t inbox_next; /* belongs to the unit, whatever span it is in */
    uint32_t reciprocal; /* 2^32 / slot size, rounded up */
    uint16_t head;       /* one more than the index of the first slot on the free list, or 0 */
    uint16_t carved;     /* slots from here on have never been handed out */
    uint16_t room;
    uint16_t capacity;
    uint16_t slot_granules;
    bool is_free; /* in the first and last unit of a free span */
};

/* The bitmaps have a bit for each granule, so only the start of a block can be marked. A block is
 * allocated exactly when it is live and not pending. Only a run's owner writes `live`. */
struct chunk {
    alignas(64) _Atomic uint64_t tags[CHUNK_UNITS];
    uint64_t dirty[CHUNK_UNITS / 64]; /* free units that may not be zeros */
    bool is_huge; /* it was given a huge page, and none of that has been purged */
    bool is_vast; /* it lies within a vast block, and gets a huge page when it is touched */
    alignas(64) struct run runs[CHUNK_UNITS];
    _Atomic uint64_t live[CHUNK_WORDS];
    _Atomic uint64_t pending[CHUNK_WORDS]; /* freed by a thread that does not own the run */
};

struct cached_slot {
    void *slot;
    _Atomic uint64_t *live_word;
};

/* One thread's share of one size class. All zeros until the thread first uses the class. */
struct bin {
    alignas(64) struct link_key key;
    /* The cache is a stack in one of the thread's rows, and bottom <= top <= limit. The two bounds
     * hold the low halves of their addresses. */
    struct cached_slot *top;
    uint32_t bottom, limit;
    struct run *runs; /* a ring of those that have room */
    uint32_t spilled; /* slots that have overflowed the cache since it last ran dry */
    uint32_t fresh;   /* slots that have been carved since it last overflowed */
};

_Static_assert(sizeof(struct bin) == 1 << TAG_CLASS_SHIFT, "a tag holds the offset of a bin");

/* Each class has a row of CACHE_SLOTS. One class at a time may use the deep row in its place. */
enum { CACHE_SLOTS = 31, DEEP_SLOTS = 8192 };

/* The state of budget.h. */
struct cache_account {
    size_t borrowed_bytes; /* from the common budget */
    size_t deep_bytes;     /* the part of that which pays for the deep row */
    uint8_t misses[CLASS_COUNT];
    uint16_t swung_slots[CLASS_COUNT]; /* what each class has done to earn the deep row */
};

/* The state of parking.h, apart from the parked runs. */
struct parking {
    _Atomic bool is_admitted;
    uint8_t misses;
    uint64_t admission; /* the number of its last, or 0 */
};

#define TABLED_MAX ((size_t)2048)

/* NOLINTNEXTLINE(*.Padding): what other threads write has a cache line to itself */
struct thread_heap {
    struct bin bins[CLASS_COUNT];
    uint16_t bin_offsets[TABLED_MAX / GRANULE + 1]; /* by granules: class_of is slower */
    uint64_t tag;                                   /* 0 in a child that has not re-keyed yet */
    struct thread_heap *next_idle;
    struct bin *deep_bin; /* the one that has the deep row, if any */
    struct cache_account account;
    struct parking parking;
    _Atomic uint32_t gather_lock;       /* held to act on the pending frees in the thread's runs */
    alignas(64) _Atomic uint32_t inbox; /* one more than a unit with pending frees, or 0 */
    /* Roughly, the units in the inbox, and how many of them hold nothing but pending frees. */
    _Atomic uint32_t queued_units, emptied_units;
    /* These change seldom, and other threads read them often. */
    alignas(64) _Atomic bool attached;
    _Atomic bool is_behind; /* the inbox is long */
    /* These keep the thread's tag, but belong to whoever takes them out. */
    alignas(64) struct run *_Atomic parked[CLASS_COUNT];
    /* The slots freed last. They are on no run's list, and each holds a link to nothing. */
    alignas(64) struct cached_slot rows[CLASS_COUNT][CACHE_SLOTS];
    struct cached_slot deep_row[DEEP_SLOTS];
};

/* What a span is taken for. A program fills its small blocks, but maybe not the larger ones. */
enum span_use { SPAN_FOR_SMALL, SPAN_FOR_LARGER, SPAN_USES };

/* The state of density.h. */
struct density {
    size_t credit[SPAN_USES];       /* how many more chunks get a huge page */
    size_t sample_units[SPAN_USES]; /* untouched, on small pages, taken since the last verdict */
    size_t faults_before;           /* when the sample began */
    size_t all_units;               /* taken from spans that were not all dirty */
    size_t huge_chunks;             /* that credit has paid for */
    bool is_probing;
};

/* What a child must not inherit. The kernel gives it zeros here however it was forked, which sends
 * its first call down the slow path. A generation lasts until the next fork or freeze. */
struct generation {
    _Atomic uint32_t lock; /* guards this, `heap`, every tag, and the runs that nobody owns */
    _Atomic bool ready;
    bool spares_frozen; /* this process froze the heap, and keeps its forks cheap */
    uint32_t threads_made;
    uint32_t threads_attached;
    uint32_t threads_parking;
    uint64_t admissions;
    struct thread_heap *idle;
    _Atomic size_t lent_bytes; /* the part of the caches' common budget that is taken */
    struct density density;
    struct run *orphans[CLASS_COUNT];  /* rings of runs that have room and no owner */
    struct run *reusable[CLASS_COUNT]; /* rings of inherited runs that are worth converting */
    struct thread_heap threads[];
};

struct process_key {
    uint64_t secret[2];
    uint32_t epoch;
};

enum { KEYS_KEPT = 3, SPAN_BINS = 128 };

struct span_bins {
    unsigned __int128 occupied;
    struct run *rings[SPAN_BINS];
};

/* What a child inherits, in one page so that it copies no more. */
/* NOLINTNEXTLINE(*.Padding): what the fast paths read has a cache line to itself */
struct heap {
    char *base;
    struct chunk *chunks;
    uintptr_t chunks_origin; /* where `chunks` would be if the heap began at address 0 */
    _Atomic size_t granules; /* how many have a chunk; it never falls */
    struct generation *_Atomic now;
    uint64_t nobody; /* this generation's lowest tag: any below it is inherited */
    size_t frozen_units;
    size_t inherited_units;

    alignas(64) struct area block_area, chunk_area, thread_area;
    struct process_key keys[KEYS_KEPT]; /* the newest first */
    enum heap_rekey policy;
    bool rekey_unfinished;
    bool shuns_huge_pages;
    size_t processors; /* counted at the start, before threads are pinned or a sandbox closes */
    struct heap_stats stats;

    size_t frontier; /* units from here on are in no span, and read as zeros */
    size_t used_units, peak_units, dirty_units;
    size_t largest_freed;
    size_t returned_units; /* to the system, as too much free memory, and not yet taken again */
    size_t missed_units;   /* that were returned and then taken again */
    struct span_bins clean, dirty;
    struct holes holes; /* each lies within a free span */
};

_Static_assert(sizeof(struct heap) <= 4096, "a child copies one page of it");

extern INTERNAL struct heap heap;

/* Never null: a thread with no heap of its own has one of zeros, on which every fast path fails. */
extern INTERNAL THREAD_LOCAL struct thread_heap *heap_self;
extern INTERNAL struct thread_heap heap_of_nobody;

static inline size_t offset_of(const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)heap.base;
}

/* A pointer that is misaligned or outside the heap gives `heap.granules` or more. */
static inline size_t granule_of(const void *pointer)
{
    size_t offset = offset_of(pointer);
    return offset / GRANULE | offset << 60;
}

static inline char *unit_start(size_t unit)
{
    return heap.base + unit * UNIT;
}

static inline struct chunk *chunk_at(size_t unit)
{
    return &heap.chunks[unit / CHUNK_UNITS];
}

static inline _Atomic uint64_t *tag_at(size_t unit)
{
    return &chunk_at(unit)->tags[unit % CHUNK_UNITS];
}

static inline struct run *run_at(size_t unit)
{
    return &chunk_at(unit)->runs[unit % CHUNK_UNITS];
}

static inline struct run *run_holding(size_t unit)
{
    struct run *run = run_at(unit);
    return likely(run->unit == unit) ? run : run_at(run->unit);
}

static inline size_t slot_size(const struct run *run)
{
    return run->slot_granules * GRANULE;
}

static inline _Atomic uint64_t *live_word_at(size_t granule)
{
    return &heap.chunks[granule / (CHUNK / GRANULE)].live[granule / 64 % CHUNK_WORDS];
}

static inline _Atomic uint64_t *live_word(size_t offset)
{
    return live_word_at(offset / GRANULE);
}

static inline _Atomic uint64_t *pending_word(size_t offset)
{
    return &heap.chunks[offset / CHUNK].pending[offset / WORD_BYTES % CHUNK_WORDS];
}

static inline uint64_t granule_bit(size_t offset)
{
    return UINT64_C(1) << offset / GRANULE % 64;
}

/* Sets or clears bit `granule % 64`, and tells whether it was set. gcc takes several instructions
 * for each, and the length of the fast paths decides how many cache misses can overlap. */
static inline bool test_and_put(uint64_t *word, size_t granule, bool value)
{
    bool was_set;
#ifdef __x86_64__
    if (value)
        __asm__("bts %2, %0" : "+r"(*word), "=@ccc"(was_set) : "r"(granule));
    else
        __asm__("btr %2, %0" : "+r"(*word), "=@ccc"(was_set) : "r"(granule));
#else
    uint64_t bit = UINT64_C(1) << granule % 64;
    was_set = *word & bit;
    *word = value ? *word | bit : *word & ~bit;
#endif
    return was_set;
}

static inline uint64_t peek(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

/* The fences keep the store in program order, which is the order that a fork sees. */
static inline void poke(_Atomic uint64_t *word, uint64_t value)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(word, value, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline unsigned class_in(uint64_t tag)
{
    return (tag & TAG_CLASS) >> TAG_CLASS_SHIFT;
}

static inline unsigned class_at(size_t unit)
{
    return class_in(peek(tag_at(unit)));
}

static inline bool is_inherited(uint64_t tag)
{
    return tag < heap.nobody;
}

static inline uint64_t owner_in(uint64_t tag)
{
    return tag & ~(TAG_CLASS | TAG_QUEUED);
}

/* Appends to a ring. */
static inline void ring_add(struct run **ring, struct run *run)
{
    struct run *first = *ring;
    if (!first) {
        *ring = run->next = run->previous = run;
        return;
    }
    run->next = first;
    run->previous = first->previous;
    first->previous->next = run;
    first->previous = run;
}

static inline void ring_remove(struct run **ring, struct run *run)
{
    run->previous->next = run->next;
    run->next->previous = run->previous;
    if (*ring == run)
        *ring = run->next == run ? NULL : run->next;
}
