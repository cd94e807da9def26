#include "daemon/broker/front/request.h"

#include "daemon/broker/front/spares.h"
#include "ipc/frame.h"

#include <stdlib.h>

enum {
    SHORT_REPLY =
        96, /* a job's storage has room for one, which spares most replies an allocation */
    BOOKKEEPING = sizeof(struct request) + SHORT_REPLY + 16, /* the last is the heap's */
};

static struct buffer *large_bytes(struct request *request)
{
    return request->job.size >= FRAME_LARGE ? (struct buffer *)request->storage : NULL;
}

static inline struct request *allocate(struct connection *connection, size_t storage)
{
    struct request *request = malloc(sizeof *request + storage);
    if (!request) {
        connection_break(connection);
        return NULL;
    }
    request->job.size = 0;
    request->connection = connection;
    request->reply = (struct buffer){0};
    request->arriving = 0;
    request->state = REQUEST_OPEN;
    request->has_left = false;
    return request;
}

static inline struct request *enqueue(struct request *request)
{
    struct connection *connection = request->connection;
    STAILQ_INSERT_TAIL(&connection->pipeline.requests, request, in_order);
    connection->pipeline.count++;
    account_add(&connection->account, ACCOUNT_BOOKKEEPING, BOOKKEEPING);
    account_add(&connection->account, ACCOUNT_REQUESTS, request->job.size);
    return request;
}

struct request *request_new(struct connection *connection)
{
    struct request *request = allocate(connection, 0);
    return request ? enqueue(request) : NULL;
}

/* A job's storage holds its bytes, or the buffer of a large one, and later a short reply. */
static struct request *allocate_job(struct connection *connection, size_t size)
{
    return allocate(connection, size > SHORT_REPLY && size < FRAME_LARGE ? size : SHORT_REPLY);
}

struct request *request_new_job(struct connection *connection, size_t size)
{
    struct inbox *inbox = &connection->inbox;
    struct request *request = allocate_job(connection, size);
    if (!request)
        return NULL;
    request->job.size = (uint32_t)size;
    struct buffer *large = large_bytes(request);
    if (!large) {
        request->job.bytes = memcpy(request->storage, buffer_bytes(&inbox->buffer), size);
        inbox_consume(inbox, size);
    } else if (inbox_detach(inbox, size, large)) {
        request->job.bytes = buffer_bytes(large);
    } else {
        free(request);
        connection_break(connection);
        return NULL;
    }
    account_subtract(&connection->account, ACCOUNT_INPUT, size);
    return enqueue(request);
}

struct request *request_new_job_of(struct connection *connection, struct buffer *bytes)
{
    size_t size = buffer_size(bytes);
    struct request *request = allocate_job(connection, size);
    if (request) {
        request->job.size = (uint32_t)size;
        request->job.bytes = buffer_bytes(bytes);
        if (large_bytes(request)) {
            *large_bytes(request) = *bytes;
            *bytes = (struct buffer){0};
        } else {
            request->job.bytes = memcpy(request->storage, buffer_bytes(bytes), size);
        }
    }
    buffer_truncate(bytes, 0);
    return request ? enqueue(request) : NULL;
}

static void set_arriving(struct request *request, size_t size)
{
    struct account *account = &request->connection->account;
    account_set(account, ACCOUNT_ARRIVING,
                account->bytes[ACCOUNT_ARRIVING] - request->arriving + size);
    request->arriving = (uint32_t)size;
}

static void drop_reply(struct request *request)
{
    set_arriving(request, 0);
    account_subtract(&request->connection->account, ACCOUNT_HELD, buffer_size(&request->reply));
    spares_release(&request->reply);
}

enum job_room request_make_room(struct request *request, size_t size, size_t most, bool may_wait,
                                char **room)
{
    if (request->state == REQUEST_OPEN && connection_wants_replies(request->connection) &&
        buffer_size(&request->reply) + size <= most) {
        if (may_wait && size &&
            !account_admits_reply(!source_has_earlier_job_running(&request->job)))
            return JOB_ROOM_LATER;
        if ((*room = spares_reserve(&request->reply, size))) {
            set_arriving(request, size);
            connection_touch(request->connection);
            return JOB_ROOM_MADE;
        }
    }
    drop_reply(request);
    request->state = REQUEST_DOOMED;
    return JOB_ROOM_UNWANTED;
}

void request_add_arrived(struct request *request, bool replaces)
{
    size_t replaced = replaces ? buffer_size(&request->reply) : 0;
    buffer_commit(&request->reply, request->arriving);
    buffer_consume(&request->reply, replaced);
    account_subtract(&request->connection->account, ACCOUNT_HELD, replaced);
    account_add(&request->connection->account, ACCOUNT_HELD, request->arriving);
    set_arriving(request, 0);
}

struct buffer request_take_arrived(struct request *request)
{
    struct buffer arrived = request->reply;
    buffer_commit(&arrived, request->arriving);
    set_arriving(request, 0);
    request->reply = (struct buffer){0};
    return arrived;
}

/* The account follows at once, since the next large reply may ask for room before this pass ends.
 */
static void send_buffer(struct connection *connection, struct buffer *reply)
{
    bool is_large = buffer_is_large(reply);
    if (!connection_wants_replies(connection))
        spares_release(reply);
    else if (!outbox_adopt(&connection->outbox, reply))
        connection_break(connection);
    if (is_large)
        account_set(&connection->account, ACCOUNT_OUTPUT, outbox_size(&connection->outbox));
}

static inline void send_bytes(struct connection *connection, const char *reply, size_t size)
{
    if (connection_wants_replies(connection) && !outbox_append(&connection->outbox, reply, size))
        connection_break(connection);
}

bool request_can_leave(const struct request *request)
{
    const struct connection *connection = request->connection;
    return request == STAILQ_FIRST(&connection->pipeline.requests) &&
           request->state == REQUEST_OPEN && !buffer_size(&request->reply) &&
           connection_can_send_through(connection);
}

void request_leave(struct request *request, const char *start, size_t size)
{
    request->has_left = true;
    send_bytes(request->connection, start, size);
}

void request_complete(struct request *request)
{
    struct connection *connection = request->connection;
    struct pipeline *pipeline = &connection->pipeline;
    request->state = REQUEST_COMPLETE;
    account_subtract(&connection->account, ACCOUNT_REQUESTS, request->job.size);
    if (large_bytes(request))
        spares_release(large_bytes(request));

    while ((request = STAILQ_FIRST(&pipeline->requests)) && request->state == REQUEST_COMPLETE) {
        account_subtract(&connection->account, ACCOUNT_HELD, buffer_size(&request->reply));
        if (request->reply.data == request->storage)
            send_bytes(connection, request->storage, buffer_size(&request->reply));
        else if (request->reply.data)
            send_buffer(connection, &request->reply);
        STAILQ_REMOVE_HEAD(&pipeline->requests, in_order);
        pipeline->count--;
        account_subtract(&connection->account, ACCOUNT_BOOKKEEPING, BOOKKEEPING);
        free(request);
    }
    if (!connection->is_touched)
        connection_touch(connection);
}

static void hold(struct request *request, const char *reply, size_t size)
{
    if (!size || !connection_wants_replies(request->connection))
        return;
    bool fits = size <= SHORT_REPLY && request->job.size && !large_bytes(request);
    char *copy = fits ? request->storage : malloc(size);
    if (!copy) {
        connection_break(request->connection);
        return;
    }
    request->reply = (struct buffer){memcpy(copy, reply, size), 0, size, size};
    account_add(&request->connection->account, ACCOUNT_HELD, size);
}

void request_complete_with(struct request *request, const char *reply, size_t size)
{
    if (request->reply.data)
        drop_reply(request);
    if (request->has_left)
        connection_cut(request->connection);
    if (request == STAILQ_FIRST(&request->connection->pipeline.requests))
        send_bytes(request->connection, reply, size);
    else
        hold(request, reply, size);
    request_complete(request);
}

void request_answer_now(struct connection *connection, const char *reply, size_t size)
{
    struct request *request;
    if (!connection->pipeline.count)
        send_bytes(connection, reply, size);
    else if ((request = request_new(connection)))
        request_complete_with(request, reply, size);
}

void request_answer_now_with(struct connection *connection, struct buffer *reply)
{
    struct request *request;
    if (!buffer_is_large(reply)) {
        request_answer_now(connection, buffer_bytes(reply), buffer_size(reply));
    } else if ((request = request_new(connection))) {
        request->reply = *reply;
        *reply = (struct buffer){0};
        account_add(&connection->account, ACCOUNT_HELD, buffer_size(&request->reply));
        request_complete(request);
    }
    spares_release(reply);
}
