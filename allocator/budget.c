#include "allocator/budget.h"

#include "allocator/run.h"

/* What the cache of one class may hold, if that is more than one slot. */
#define CACHE_BYTES ((size_t)32 << 10)
#define GIVEN_BYTES ((size_t)8 << 20)
/* The common budget has room for all the caches of one busy thread on each processor. */
#define PROCESSOR_BYTES ((size_t)4 << 20)
#define ALWAYS_EARNED_MAX ((size_t)1 << 10)
#define DEEP_BYTES ((size_t)4 << 20)
enum { MISSES_TO_EARN = 32 };
/* In slots. A swing that is smaller is mere drift. */
enum { SWING_MIN = 4, SWUNG_TO_EARN = 8192 };

static size_t slots_of(unsigned size_class)
{
    return larger(1, smaller(CACHE_SLOTS, CACHE_BYTES / class_size(size_class)));
}

static size_t cost_of(unsigned size_class)
{
    size_t size = class_size(size_class);
    return larger(slots_of(size_class) * size, heap_run_units(size) * UNIT);
}

/* Threads that race may overdraw by one cache each. */
static bool borrow(struct cache_account *account, size_t cost, size_t limit)
{
    if (atomic_load(&heap.now->lent_bytes) + cost > limit)
        return false;
    atomic_fetch_add(&heap.now->lent_bytes, cost);
    account->borrowed_bytes += cost;
    return true;
}

size_t heap_budget_open(struct cache_account *account, unsigned size_class)
{
    return borrow(account, cost_of(size_class), GIVEN_BYTES) ? slots_of(size_class) : 0;
}

bool heap_budget_is_due(struct cache_account *account, unsigned size_class)
{
    return ++account->misses[size_class] % MISSES_TO_EARN == 0;
}

size_t heap_budget_grant(struct cache_account *account, unsigned size_class)
{
    bool is_granted =
        class_size(size_class) <= ALWAYS_EARNED_MAX ||
        borrow(account, cost_of(size_class), GIVEN_BYTES + heap.processors * PROCESSOR_BYTES);
    return is_granted ? slots_of(size_class) : 0;
}

static size_t deep_slots_of(unsigned size_class)
{
    return smaller(DEEP_SLOTS, DEEP_BYTES / class_size(size_class));
}

bool heap_budget_is_deep_due(struct cache_account *account, unsigned size_class, size_t slots)
{
    if (slots < SWING_MIN)
        return false;
    bool would_fit = slots + slots_of(size_class) <= deep_slots_of(size_class);
    size_t swung = would_fit ? account->swung_slots[size_class] + slots : 0;
    account->swung_slots[size_class] = swung < SWUNG_TO_EARN ? (uint16_t)swung : 0;
    return swung >= SWUNG_TO_EARN;
}

/* Deep rows leave half of the processors' share to the ordinary caches, which gain more. */
size_t heap_budget_grant_deep(struct cache_account *account, unsigned size_class)
{
    size_t slots = deep_slots_of(size_class), cost = slots * class_size(size_class);
    if (!borrow(account, cost, GIVEN_BYTES + heap.processors * PROCESSOR_BYTES / 2))
        return 0;
    account->deep_bytes = cost;
    return slots;
}

size_t heap_budget_end_deep(struct cache_account *account, unsigned size_class)
{
    atomic_fetch_sub(&heap.now->lent_bytes, account->deep_bytes);
    account->borrowed_bytes -= account->deep_bytes;
    account->deep_bytes = 0;
    return slots_of(size_class);
}

void heap_budget_close(struct cache_account *account)
{
    atomic_fetch_sub(&heap.now->lent_bytes, account->borrowed_bytes);
    *account = (struct cache_account){0};
}
