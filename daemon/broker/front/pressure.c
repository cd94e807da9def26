#include "daemon/broker/front/pressure.h"

/* The replies that the client has not read, apart from those in the outbox. */
static size_t undelivered(const struct connection *connection)
{
    return connection->account.bytes[ACCOUNT_HELD] + connection->account.bytes[ACCOUNT_ARRIVING];
}

/* A pinned group goes on whether or not the client reads, since a generation waits for it. */
bool pressure_admits_request(const struct connection *connection)
{
    if (connection->endpoint->protocol->is_serial)
        return connection->state == CONNECTION_OPEN && !connection->pipeline.count &&
               !outbox_has_file(&connection->outbox) &&
               outbox_size(&connection->outbox) < ACCOUNT_SMALL / 2;
    size_t size = connection->account.bytes[ACCOUNT_BOOKKEEPING];
    if (!source_is_pinned(&connection->source))
        size += outbox_size(&connection->outbox) + undelivered(connection);
    return connection->state <= CONNECTION_REFUSING &&
           connection->pipeline.count < CONNECTION_WINDOW && !account_is_over_soft_limit(size);
}

/* Held replies wait for the oldest job, so they must not hold that one back. */
void pressure_apply(struct connection *connection)
{
    size_t unread = outbox_size(&connection->outbox), all = unread + undelivered(connection);
    enum flow flow = !account_is_over_soft_limit(all)      ? FLOW_OPEN
                     : !account_is_over_soft_limit(unread) ? FLOW_OLDEST_ONLY
                                                           : FLOW_PAUSED;
    source_set_pressure(&connection->source, flow, flow != FLOW_OPEN && account_limit_reached(all));
}
