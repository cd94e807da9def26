/* Finds rows by range. Overlaps are settled during the build, so that a lookup costs the same
 * however many ranges hold its key. All zeros is an empty index. */
#pragma once

#include "daemon/runtimes/table/point.h"
#include "daemon/runtimes/table/row.h"

enum { RANGES_MAX_LEVELS = 10 };

struct range_index {
    /* Every point lies on one line: that of IPv6 addresses, or that of integers, shifted up by half
     * its length if there are negative ones. */
    bool addresses, negatives;
    /* Whether a range of integers reaches 2^120, lies within ::ffff:0:0/96, or crosses 2^32. */
    bool has_huge, has_ipv4_numbers, has_crossing;

    /* The line in segments, from 0 on. winners[i] is the row for the one that begins at
     * levels[0][i], or NULL. Each further level samples the one below it. */
    const struct table_row **winners;
    uint128 *levels[RANGES_MAX_LEVELS];
    size_t level_sizes[RANGES_MAX_LEVELS], level_count;

    /* During the build, every range; then those that overlap another, by their first point. */
    struct buffer spans;
    uint128 *reach; /* the highest point in each subtree, with `spans` as a binary search tree */
    size_t overlap_count;
};

/* Returns NULL, or what is wrong with the range. */
const char *ranges_add(struct range_index *index, struct point first, struct point last,
                       const struct table_row *row);
void ranges_build(struct range_index *index);
void ranges_free(struct range_index *index);

/* The narrowest range that holds the point; of equals, the first in the file. ranges_find_all
 * appends the row pointers of all that hold it, in that order. */
const struct table_row *ranges_find(const struct range_index *index, struct point point);
void ranges_find_all(const struct range_index *index, struct point point, struct buffer *rows);
