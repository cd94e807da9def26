/* The bytes that the broker holds for clients, and the limits on them.
 *
 * Past max_total_buffer a client may still hold ACCOUNT_SMALL bytes, so that small jobs go on. One
 * that holds more is not read from and gets no more jobs started, and large replies wait in their
 * workers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { ACCOUNT_SMALL = 16 << 10 };

enum account_kind {
    ACCOUNT_INPUT,       /* read, and not yet a request */
    ACCOUNT_REQUESTS,    /* the bytes of requests that have not been answered */
    ACCOUNT_BOOKKEEPING, /* the broker's own record of each request */
    ACCOUNT_ARRIVING,    /* room for replies on their way from workers */
    ACCOUNT_HELD,        /* replies that are incomplete, or ahead of their turn */
    ACCOUNT_OUTPUT,      /* replies that wait for the client to read */
    ACCOUNT_KINDS,
};

/* One client's. All zeros is an empty one.
 *
 * account_total == the sum of all accounts' bytes */
struct account {
    size_t bytes[ACCOUNT_KINDS];
};

extern size_t account_total;

/* For all kinds but ACCOUNT_ARRIVING and ACCOUNT_OUTPUT, which only account_set may change. */
static inline void account_add(struct account *account, enum account_kind kind, size_t size)
{
    account->bytes[kind] += size;
    account_total += size;
}

static inline void account_subtract(struct account *account, enum account_kind kind, size_t size)
{
    account->bytes[kind] -= size;
    account_total -= size;
}

void account_set(struct account *account, enum account_kind kind, size_t size);
size_t account_sum(const struct account *account);

enum account_limit { ACCOUNT_WITHIN_LIMITS, ACCOUNT_PAST_CLIENT_LIMIT, ACCOUNT_PAST_TOTAL_LIMIT };

/* Whether max_total_buffer is full, and `size` bytes are more than a client may then hold. */
bool account_crowds_others(size_t size);

/* Which limit a client that holds `size` bytes has reached. */
enum account_limit account_limit_reached(size_t size);

/* Whether `size` bytes are so many that their client should be given nothing that adds to them. */
bool account_is_over_soft_limit(size_t size);

/* How many bytes may be read from the client now. */
size_t account_room_for_input(const struct account *account);

/* Whether a reply may be taken from its worker now. Past the total, a reply waits for others to
 * leave. If none is on its way out, one that `cannot_wait` for anything else is let through, since
 * the requests that fill the total would otherwise never run. */
bool account_admits_reply(bool cannot_wait);

/* Whether the broker's own housekeeping, whose allocations must not fail, would find memory. */
bool account_has_headroom(void);
