#include "allocator/budget.h"

#include "allocator/run.h"

/* What the cache of one class may hold, if that is more than one slot. */
#define CACHE_BYTES ((size_t)32 << 10)
#define GIVEN_BYTES ((size_t)8 << 20)
/* The common budget has room for all the caches of one busy thread on each processor. */
#define PROCESSOR_BYTES ((size_t)4 << 20)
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

bool heap_budget_is_due(struct cache_account *account, unsigned size_class)
{
    return ++account->misses[size_class] % MISSES_TO_EARN == 0;
}

size_t heap_budget_grant(struct cache_account *account, unsigned size_class)
{
    bool is_granted = class_size(size_class) <= ALWAYS_EARNED_MAX ||
                      borrow(account, size_class, GIVEN_BYTES + heap.processors * PROCESSOR_BYTES);
    return is_granted ? slots_of(size_class) : 0;
}

void heap_budget_close(struct cache_account *account)
{
    atomic_fetch_sub(&heap.now->lent_bytes, account->borrowed_bytes);
    *account = (struct cache_account){0};
}
