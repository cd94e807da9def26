#include "allocator/budget.h"

#include "allocator/run.h"

/* What the cache of one class may hold, if that is more than one slot. */
#define CACHE_BYTES ((size_t)32 << 10)
#define GIVEN_BYTES ((size_t)8 << 20)
/* The common budget has room for all the caches of one busy thread on each processor. */
#define PROCESSOR_BYTES ((size_t)4 << 20)
#define OWN_BYTES ((size_t)128 << 10)
#define ALWAYS_EARNED_MAX ((size_t)1 << 10)
enum { MISSES_TO_EARN = 32 };

static size_t slots_of(unsigned size_class)
{
    return larger(1, smaller(CACHE_SLOTS - 1, CACHE_BYTES / class_size(size_class)));
}

static size_t cost_of(unsigned size_class)
{
    size_t size = class_size(size_class);
    return larger(slots_of(size_class) * size, heap_run_units(size) * UNIT);
}

/* Threads that race may overdraw by one cache each. */
static bool borrow(struct cache_account *account, unsigned size_class, size_t limit)
{
    size_t cost = cost_of(size_class);
    if (atomic_load(&heap.now->lent_bytes) + cost > limit)
        return false;
    atomic_fetch_add(&heap.now->lent_bytes, cost);
    account->borrowed_bytes += cost;
    return true;
}

size_t heap_budget_open(struct cache_account *account, unsigned size_class)
{
    return borrow(account, size_class, GIVEN_BYTES) ? slots_of(size_class) : 0;
}

static bool borrow_earned(struct cache_account *account, unsigned size_class)
{
    static _Atomic size_t common_bytes;
    if (!common_bytes)
        common_bytes = GIVEN_BYTES + heap_os_processors() * PROCESSOR_BYTES;
    return borrow(account, size_class, common_bytes);
}

bool heap_budget_is_due(struct cache_account *account, unsigned size_class)
{
    return ++account->misses[size_class] % MISSES_TO_EARN == 0;
}

size_t heap_budget_grant(struct cache_account *account, unsigned size_class)
{
    if (class_size(size_class) <= ALWAYS_EARNED_MAX || borrow_earned(account, size_class))
        return slots_of(size_class);
    if (account->own_bytes + cost_of(size_class) > OWN_BYTES)
        return 0;
    account->own_bytes += cost_of(size_class);
    account->is_own[size_class] = true;
    return slots_of(size_class);
}

unsigned heap_budget_evict(struct cache_account *account, unsigned wanted)
{
    if (cost_of(wanted) > OWN_BYTES)
        return CLASS_NONE;
    unsigned size_class = account->last_evicted;
    do
        size_class = (size_class + 1) % CLASS_COUNT;
    while (!account->is_own[size_class]);
    account->last_evicted = (uint8_t)size_class;
    account->is_own[size_class] = false;
    account->own_bytes -= cost_of(size_class);
    return size_class;
}

void heap_budget_close(struct cache_account *account)
{
    atomic_fetch_sub(&heap.now->lent_bytes, account->borrowed_bytes);
    *account = (struct cache_account){0};
}
