/* Whose turn it is, among those who wait for the same workers. Nothing here knows of jobs.
 *
 * Turns are weighed by cost (start-time fair queueing). Each taker has a tally of the work done for
 * it, and the lowest tally goes next. One that joins starts no lower than the `clock`, so that
 * being away earns no credit. Now and then a turn goes to whoever has waited longest, so that a
 * costly past never means an endless wait. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

/* All zeros is a taker that is not in line. */
struct turn_taker {
    uint64_t tally;  /* in nanoseconds */
    uint64_t ticket; /* when it last joined or had a turn, which settles a tie */
    size_t slot;     /* in the heap, from 1; 0 when it is not in line */
    TAILQ_ENTRY(turn_taker) in_line;
};

/* heap[1..count] and `line` hold the same takers, count <= members < capacity
 * heap[i] goes no later than heap[2i] and heap[2i + 1]
 * `line` is in the order of the tickets, and `current` is in it or NULL */
struct turns {
    struct turn_taker **heap;
    size_t count, members, capacity;
    TAILQ_HEAD(, turn_taker) line;
    struct turn_taker *current;
    uint64_t used_ns; /* of the current turn, and not yet in its taker's tally */
    uint64_t clock, tickets;
    uint64_t weighed_ns; /* the work since a turn last went to the longest wait */
};

void turns_init(struct turns *turns);
void turns_free(struct turns *turns);

/* Makes room for one more taker, so that joining cannot fail. False when memory has run out. */
bool turns_add_member(struct turns *turns);
void turns_remove_member(struct turns *turns);

void turns_join(struct turns *turns, struct turn_taker *taker);
void turns_leave(struct turns *turns, struct turn_taker *taker);

/* The taker whose turn it is, or NULL; and work that is started for it. */
struct turn_taker *turns_next(const struct turns *turns);
void turns_spend(struct turns *turns, uint32_t cost);

/* Corrects a tally, for work that took longer than expected or was never done. */
void turns_correct(struct turns *turns, struct turn_taker *taker, int64_t cost);

void turns_check(const struct turns *turns);
