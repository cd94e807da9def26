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
    enum flow flow = outbox_has_file(&connection->outbox)  ? FLOW_PAUSED
                     : !account_is_over_soft_limit(all)    ? FLOW_OPEN
                     : !account_is_over_soft_limit(unread) ? FLOW_OLDEST_ONLY
                                                           : FLOW_PAUSED;
    source_set_pressure(&connection->source, flow, flow != FLOW_OPEN && account_limit_reached(all));
}

bool pressure_is_far_ahead(const struct connection *connection)
{
    bool has_input_left = connection->input_state == INPUT_LEFT;
    if (connection->inbox.files)
        return passed_files_are_full(connection->inbox.files, has_input_left);
    return connection->endpoint->protocol->is_serial && has_input_left &&
           buffer_size(&connection->inbox.buffer) >= ACCOUNT_SMALL / 2;
}

double pressure_time_stuck(const struct connection *connection)
{
    if (outbox_has_output(&connection->outbox))
        return events_now - connection->active_at;
    if (source_is_active(&connection->source))
        return 0;
    double answered_at = connection->source.backlog.waiting_since;
    return events_now - (answered_at > connection->active_at ? answered_at : connection->active_at);
}
