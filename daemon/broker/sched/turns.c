#include "daemon/broker/sched/turns.h"

#include "daemon/broker/invariant.h"
#include "daemon/broker/policy.h"
#include "ipc/array.h"

#include <stdlib.h>

void turns_init(struct turns *turns)
{
    *turns = (struct turns){0};
    TAILQ_INIT(&turns->line);
}

void turns_free(struct turns *turns)
{
    free(turns->heap);
}

bool turns_add_member(struct turns *turns)
{
    struct turn_taker **heap =
        array_make_room(turns->heap, &turns->capacity, turns->members + 1, sizeof(void *));
    if (!heap)
        return false;
    turns->heap = heap;
    turns->members++;
    return true;
}

void turns_remove_member(struct turns *turns)
{
    turns->members--;
}

static bool goes_before(const struct turn_taker *one, const struct turn_taker *other)
{
    return one->tally != other->tally ? one->tally < other->tally : one->ticket < other->ticket;
}

static void put(struct turns *turns, struct turn_taker *taker, size_t slot)
{
    turns->heap[slot] = taker;
    taker->slot = slot;
}

/* Moves the taker from `slot` to where it belongs. */
static void sift(struct turns *turns, struct turn_taker *taker, size_t slot)
{
    struct turn_taker **heap = turns->heap;
    for (; slot > 1 && goes_before(taker, heap[slot / 2]); slot /= 2)
        put(turns, heap[slot / 2], slot);
    for (size_t child; (child = 2 * slot) <= turns->count; slot = child) {
        child += child < turns->count && goes_before(heap[child + 1], heap[child]);
        if (!goes_before(heap[child], taker))
            break;
        put(turns, heap[child], slot);
    }
    put(turns, taker, slot);
}

static void go_to_the_back(struct turns *turns, struct turn_taker *taker)
{
    if (taker->tally < turns->clock && !taker->slot)
        taker->tally = turns->clock;
    taker->ticket = turns->tickets++;
    TAILQ_INSERT_TAIL(&turns->line, taker, in_line);
    sift(turns, taker, taker->slot ?: ++turns->count);
}

/* The clock moves by one taker's share of the turn, so that a stream of newcomers, none of which
 * stays to build up a tally, cannot keep the others waiting. */
static void end_turn(struct turns *turns)
{
    turns->current->tally += turns->used_ns;
    turns->clock += turns->used_ns / turns->count;
    turns->weighed_ns += turns->used_ns;
    turns->current = NULL;
    turns->used_ns = 0;
}

void turns_join(struct turns *turns, struct turn_taker *taker)
{
    INVARIANT(!taker->slot && turns->count < turns->members);
    go_to_the_back(turns, taker);
}

void turns_leave(struct turns *turns, struct turn_taker *taker)
{
    INVARIANT(taker->slot && turns->heap[taker->slot] == taker);
    if (taker == turns->current)
        end_turn(turns);
    TAILQ_REMOVE(&turns->line, taker, in_line);
    struct turn_taker *last = turns->heap[turns->count--];
    if (last != taker)
        sift(turns, last, taker->slot);
    taker->slot = 0;
}

static bool longest_wait_is_due(const struct turns *turns)
{
    return turns->weighed_ns >= POLICY_WEIGHED_NS;
}

struct turn_taker *turns_next(const struct turns *turns)
{
    if (turns->current || !turns->count)
        return turns->current;
    return longest_wait_is_due(turns) ? TAILQ_FIRST(&turns->line) : turns->heap[1];
}

void turns_spend(struct turns *turns, uint32_t cost)
{
    struct turn_taker *taker = turns_next(turns);
    if (!turns->current) {
        if (turns->clock < turns->heap[1]->tally)
            turns->clock = turns->heap[1]->tally;
        if (longest_wait_is_due(turns))
            turns->weighed_ns = 0;
        turns->current = taker;
    }
    turns->used_ns += cost;
    if (turns->used_ns < POLICY_TURN_NS)
        return;
    end_turn(turns);
    TAILQ_REMOVE(&turns->line, taker, in_line);
    go_to_the_back(turns, taker);
}

void turns_correct(struct turns *turns, struct turn_taker *taker, int64_t cost)
{
    taker->tally = cost < 0 && (uint64_t)-cost > taker->tally ? 0 : taker->tally + (uint64_t)cost;
    if (taker->slot)
        sift(turns, taker, taker->slot);
    else if (cost > 0) /* It may never come back to pay, and the others have waited all the same. */
        turns->weighed_ns += (uint64_t)cost;
}

void turns_check(const struct turns *turns)
{
    size_t count = 0;
    for (const struct turn_taker *taker = TAILQ_FIRST(&turns->line), *next; taker; taker = next) {
        next = TAILQ_NEXT(taker, in_line);
        INVARIANT(turns->heap[taker->slot] == taker);
        INVARIANT(taker->slot == 1 || !goes_before(taker, turns->heap[taker->slot / 2]));
        INVARIANT(!next || taker->ticket < next->ticket);
        count++;
    }
    INVARIANT(count == turns->count && count <= turns->members);
    INVARIANT(turns->current ? turns->current->slot : !turns->used_ns);
}
