/* Decides which of a thread's size classes have a cache, and with it the right to keep an empty
 * run. Nobody can take those from a thread that goes idle, so what all threads may keep is bounded.
 *
 * The first caches in a process are simply given. Later ones are earned by use, and for the larger
 * classes only while a common budget lasts. A class with no cache relies on parking.h.
 *
 * A class that swings, which is to say that it overflows its cache and then runs dry again and
 * again, earns the thread's deep row from the same budget.
 *
 * Only a thread itself touches its account. */
#pragma once

#include "allocator/layout.h"

/* The slots that the cache of a class starts with, which may be none. */
size_t heap_budget_open(struct cache_account *account, unsigned size_class);
/* Counts a free in a class that has no cache. True if the class has now earned one. */
bool heap_budget_is_due(struct cache_account *account, unsigned size_class);
/* The slots of a cache that has been earned, or 0 if the budget is spent. */
size_t heap_budget_grant(struct cache_account *account, unsigned size_class);
/* Counts a swing, in which so many slots overflowed. True if the class has now earned the deep row.
 */
bool heap_budget_is_deep_due(struct cache_account *account, unsigned size_class, size_t slots);
/* The slots of the deep row that the class may use, or 0 if the budget is spent. */
size_t heap_budget_grant_deep(struct cache_account *account, unsigned size_class);
/* The class has given the deep row up. Returns the slots of its own row. */
size_t heap_budget_end_deep(struct cache_account *account, unsigned size_class);
/* The thread has given up all its caches. */
void heap_budget_close(struct cache_account *account);
