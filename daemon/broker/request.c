#include "daemon/broker/request.h"

#include "daemon/broker/client.h"
#include "daemon/broker/pool.h"
#include "ipc/resp_write.h"

#include <stdlib.h>

struct request *request_new(struct client *client)
{
    struct request *request = buffer_must(malloc(sizeof *request));
    request->reply = (struct buffer){0};
    request->client = client;
    /* Offsets never fall along the order, so the first one shows what input is still needed. */
    request->offset = client->group.state == GROUP_COUNTING ? client->group.start : client->parsed;
    request->resp3 = client->resp3;
    request->done = request->has_lost_a_worker = false;
    request->admitted_at = broker.now;
    STAILQ_INSERT_TAIL(&client->requests, request, in_order);
    client->admitted++;
    client->taken++;
    return request;
}

const char *request_bytes(const struct request *request)
{
    return client_input_at(request->client, request->offset);
}

struct request *request_take(struct client *client)
{
    struct request *request = TAILQ_FIRST(&client->waiting);
    TAILQ_REMOVE(&client->waiting, request, in_queue);
    client->pool->waiting--;
    client->taken++;
    return request;
}

void request_wait(struct request *request)
{
    struct client *client = request->client;
    if (client->gone) {
        request_reply(request, NULL, 0);
        return;
    }
    struct request *next = TAILQ_LAST(&client->waiting, request_queue);
    if (!next || next->offset < request->offset) {
        TAILQ_INSERT_TAIL(&client->waiting, request, in_queue);
    } else {
        for (next = TAILQ_FIRST(&client->waiting); next->offset < request->offset;)
            next = TAILQ_NEXT(next, in_queue);
        TAILQ_INSERT_BEFORE(next, request, in_queue);
    }
    client->pool->waiting++;
    client->taken--;
}

void request_reply(struct request *request, const char *reply, size_t size)
{
    struct client *client = request->client;
    if (client->gone)
        size = 0;
    if (request == STAILQ_FIRST(&client->requests)) {
        buffer_append(&client->out, reply, size);
    } else {
        buffer_append(&request->reply, reply, size);
        client->held += size;
    }
    request->done = true;
    client->taken--;
    client->active_at = client->waiting_since = broker.now;

    while ((request = STAILQ_FIRST(&client->requests)) && request->done) {
        if (request->reply.data) {
            client->held -= buffer_size(&request->reply);
            buffer_append(&client->out, request->reply.data, buffer_size(&request->reply));
            buffer_free(&request->reply);
        }
        STAILQ_REMOVE_HEAD(&client->requests, in_order);
        client->admitted--;
        free(request);
    }
    client_touch(client);
}

void request_answer(struct request *request, struct buffer *inbox, size_t size)
{
    struct client *client = request->client;
    const char *reply = inbox->data + inbox->start;
    if (client->answered_until < request->until)
        client->answered_until = request->until;
    client->served = true;
    metrics_count(&client->pool->metrics, *reply == '-' ? OUTCOME_ERROR : OUTCOME_OK,
                  broker.now - request->admitted_at);
    bool is_next = request == STAILQ_FIRST(&client->requests) && !buffer_size(&client->out);
    if (size >= BUFFER_LARGE && size == buffer_size(inbox) && is_next && !client->gone) {
        struct buffer empty = client->out;
        client->out = *inbox;
        *inbox = empty;
        size = 0;
    }
    request_reply(request, reply, size);
    buffer_consume(inbox, size);
}

void request_fail(struct request *request, enum outcome outcome, const char *cause)
{
    struct buffer reply = {0};
    resp_write_error(&(struct resp_writer){.out = &reply}, "%s %s", metrics_outcomes[outcome].error,
                     cause);
    metrics_count(&request->client->pool->metrics, outcome, broker.now - request->admitted_at);
    request_reply(request, reply.data, buffer_size(&reply));
    buffer_free(&reply);
}
