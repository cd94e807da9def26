#include "daemon/broker/account.h"

#include "daemon/broker/in_force.h"
#include "daemon/broker/policy.h"

#include <stdlib.h>

enum { SOFT_LIMIT = 4 << 20, HEADROOM = 4 << 20 };

size_t account_total;

/* Bytes that will go without any worker's help: their client either reads them or is cut off. */
static size_t leaving_total;

static size_t leaving(const struct account *account)
{
    size_t output = account->bytes[ACCOUNT_OUTPUT];
    return account->bytes[ACCOUNT_ARRIVING] + (output > ACCOUNT_SMALL ? output : 0);
}

void account_set(struct account *account, enum account_kind kind, size_t size)
{
    leaving_total -= leaving(account);
    account_total += size - account->bytes[kind];
    account->bytes[kind] = size;
    leaving_total += leaving(account);
}

size_t account_sum(const struct account *account)
{
    size_t sum = 0;
    for (int kind = 0; kind < ACCOUNT_KINDS; kind++)
        sum += account->bytes[kind];
    return sum;
}

bool account_crowds_others(size_t size)
{
    return size >= ACCOUNT_SMALL && account_total >= in_force->max_total_buffer;
}

enum account_limit account_limit_reached(size_t size)
{
    if (size >= in_force->max_client_buffer)
        return ACCOUNT_PAST_CLIENT_LIMIT;
    return account_crowds_others(size) ? ACCOUNT_PAST_TOTAL_LIMIT : ACCOUNT_WITHIN_LIMITS;
}

bool account_is_over_soft_limit(size_t size)
{
    return size >= SOFT_LIMIT || size >= in_force->max_client_buffer / 2 ||
           account_limit_reached(size);
}

size_t account_room_for_input(const struct account *account)
{
    size_t sum = account_sum(account);
    size_t own = policy_excess(in_force->max_client_buffer, sum),
           small = policy_excess(ACCOUNT_SMALL, sum);
    size_t shared = policy_excess(in_force->max_total_buffer, account_total);
    if (shared < small)
        shared = small;
    return own < shared ? own : shared;
}

bool account_admits_reply(bool cannot_wait)
{
    return account_total < in_force->max_total_buffer || (cannot_wait && !leaving_total);
}

bool account_has_headroom(void)
{
    void *volatile probe = malloc(HEADROOM);
    bool has_room = probe != NULL;
    free(probe);
    return has_room;
}
