/* Watches how many descriptors the process has open, so that garbage which holds some is collected
 * before they run out. A collector that counts only bytes would come far too late for that. */
#pragma once

#include <stdbool.h>

/* There are two remedies. A minor collection closes young garbage and is cheap. The search
 * (files.h) finds old garbage, and reads the whole state. A level is a number of open descriptors.
 */
struct descriptors {
    int limit;
    int since_minor, since_search; /* the lowest levels since each of the two was last due */
    bool search_is_due;            /* a minor collection may no longer be enough */
};

/* Reads the process's limit. The other calls are allowed in the sandbox. */
struct descriptors descriptors_watch(void);

/* Counts the open descriptors, in about a microsecond, and says whether a minor collection is due.
 */
bool descriptors_check(struct descriptors *watch);

/* For a caller that cannot start the minor collection itself: files_make_room begins with one. */
static inline void descriptors_ask_for_search(struct descriptors *watch)
{
    watch->search_is_due = true;
}

/* After a minor collection: whether the search for old garbage is still due. */
bool descriptors_need_search(struct descriptors *watch);

/* After that search. Returns the level if it is close to the limit, and otherwise 0. */
int descriptors_searched(struct descriptors *watch);
