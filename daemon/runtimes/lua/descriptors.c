#include "daemon/runtimes/lua/descriptors.h"

#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>

enum { WINDOW = 64, USUAL_LIMIT = 1024 };

/* The kernel hands out the lowest free number, so the count stops where a good part is free. What
 * is open above that is counted once the gap has filled. */
static int count_open(int limit)
{
    int level = 0;
    for (int first = 0; first < limit; first += WINDOW) {
        struct pollfd window[WINDOW];
        int size = MAX(0, MIN(WINDOW, limit - first)), unused = 0;
        for (int i = 0; i < size; i++)
            window[i] = (struct pollfd){.fd = first + i};
        if (poll(window, (nfds_t)size, 0) < 0)
            break;
        for (int i = 0; i < size; i++)
            unused += window[i].revents == POLLNVAL;
        level += size - unused;
        if (unused >= WINDOW / 2)
            break;
    }
    return level;
}

/* How many descriptors garbage may take. A high limit is no reason to hold that many. */
static int room_above(const struct descriptors *watch, int level)
{
    return MIN(watch->limit - level, MAX(USUAL_LIMIT, level));
}

static bool exceeds_search_level(const struct descriptors *watch, int level)
{
    return level > watch->since_search + room_above(watch, watch->since_search) * 2 / 3;
}

static int measure(struct descriptors *watch)
{
    int level = count_open(watch->limit);
    watch->since_minor = MIN(watch->since_minor, level);
    watch->since_search = MIN(watch->since_search, level);
    return level;
}

struct descriptors descriptors_watch(void)
{
    struct rlimit files = {.rlim_cur = USUAL_LIMIT};
    getrlimit(RLIMIT_NOFILE, &files);
    int limit = (int)MIN(files.rlim_cur, INT_MAX / 4);
    return (struct descriptors){.limit = limit, .since_minor = limit, .since_search = limit};
}

bool descriptors_check(struct descriptors *watch)
{
    int level = measure(watch);
    watch->search_is_due = exceeds_search_level(watch, level);
    if (level <= watch->since_minor + room_above(watch, watch->since_minor) / 8)
        return false;
    watch->since_minor = level;
    return true;
}

bool descriptors_need_search(struct descriptors *watch)
{
    watch->search_is_due = false;
    return exceeds_search_level(watch, measure(watch));
}

int descriptors_searched(struct descriptors *watch)
{
    int level = watch->since_search = measure(watch);
    return level > watch->limit / 3 * 2 ? level : 0;
}
