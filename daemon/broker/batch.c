#include "daemon/broker/batch.h"

#include "daemon/broker/crew.h"
#include "daemon/broker/generation.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/queue.h"
#include "daemon/broker/watch.h"
#include "daemon/util/job_name.h"
#include "daemon/util/spin.h"
#include "ipc/frame.h"
#include "ipc/resp_reply.h"

enum { ERROR_ROOM = 8192 }; /* an error reply is not held to max_reply */

#define SPIN_SECONDS 30e-6

struct child_list batch_holders = TAILQ_HEAD_INITIALIZER(batch_holders);

/* A large request has its worker to itself. */
static struct request *large_request(const struct child *child)
{
    struct request *first = TAILQ_FIRST(&child->batch.requests);
    return child->batch.count == 1 && first->size >= FRAME_LARGE ? first : NULL;
}

bool batch_can_take(struct child *child, const struct request *request)
{
    struct batch *batch = &child->batch;
    size_t needed = sizeof(struct frame) + request->size;
    if (child->retiring || batch->taken_back || request->size >= FRAME_LARGE ||
        large_request(child))
        return false;
    if (batch->room < needed)
        batch->room = channel_room(&child->channel);
    return batch->room >= needed;
}

static void ring(struct child *child, enum channel_event event)
{
    /* If the socket is full of bells, one more is not needed. */
    if (channel_must_ring(&child->channel, event) && ev_is_active(&child->socket))
        message_send(child->socket.fd, (struct message){.type = MESSAGE_BELL}, NULL, NULL);
}

static void write_unsent(struct child *child, const struct request *request)
{
    struct batch *batch = &child->batch;
    if (batch->room < batch->unsent)
        batch->room = channel_room(&child->channel);
    size_t size = batch->unsent < batch->room ? batch->unsent : batch->room;
    channel_write(&child->channel, request_bytes(request) + request->size - batch->unsent, size);
    batch->unsent -= size;
    batch->room -= size;
}

void batch_add(struct child *child, struct request *request)
{
    struct batch *batch = &child->batch;
    struct client *client = request->client;
    if (child->state == CHILD_IDLE) {
        child_set_state(child, CHILD_BUSY);
        batch->oldest = batch->end;
        batch->room = CHANNEL_RING_SIZE;
    }
    struct frame frame = {request->size, batch->end++, request->cost, request->resp3, 0};
    frame_seal(&frame, request_bytes(request));
    channel_write(&child->channel, &frame, sizeof frame);
    batch->room -= sizeof frame;
    batch->unsent = request->size;
    write_unsent(child, request);

    TAILQ_INSERT_TAIL(&batch->requests, request, in_queue);
    batch->count++;
    batch->has_begun = false;
    batch->load += request->cost;
    request->handed_at = broker.now;
    if (client->handed_until < request->until)
        client->handed_until = request->until;
    if (client->generation < child->crew->generation->number)
        client->generation = child->crew->generation->number;
    if (!--child->quota)
        child_retire(child);
}

void batch_send(struct child *child)
{
    channel_publish(&child->channel);
    ring(child, CHANNEL_BYTES);
    watch_schedule(child);
}

static struct request *remove_request(struct batch *batch, struct request *request)
{
    TAILQ_REMOVE(&batch->requests, request, in_queue);
    batch->count--;
    batch->load -= request->cost;
    return request;
}

static bool is_one_value(const char *reply, size_t size)
{
    struct resp_progress progress = {0};
    return resp_measure_reply(&progress, reply, size) == RESP_COMPLETE && progress.size == size;
}

static void read_replies(struct child *child)
{
    struct batch *batch = &child->batch;
    if (batch->is_garbled || !channel_read(&child->channel, &batch->inbox))
        return;
    ring(child, CHANNEL_ROOM);

    size_t max_size = child->crew->generation->conf->max_reply + ERROR_ROOM;
    struct frame frame;
    enum resp_result result;
    while ((result = frame_peek(&batch->inbox, max_size, &frame)) == RESP_COMPLETE) {
        const char *reply = buffer_bytes(&batch->inbox) + sizeof frame;
        if (!batch->count || batch->unsent || frame.number != batch->oldest ||
            !is_one_value(reply, frame.size))
            break;
        struct request *request = remove_request(batch, TAILQ_FIRST(&batch->requests));
        uint32_t *cost = &child->crew->costs[request->name_hash % CREW_COST_SLOTS];
        *cost = policy_learn_cost(*cost, frame.cost + frame.size / 4);
        batch->oldest++;
        child->jobs++;
        child->since = broker.now;
        buffer_consume(&batch->inbox, sizeof frame);
        request_answer(request, &batch->inbox, frame.size);
    }
    batch->is_garbled = result != RESP_PARTIAL || (!batch->count && buffer_size(&batch->inbox));
}

void batch_collect(struct child *child)
{
    struct batch *batch = &child->batch;
    read_replies(child);
    if (child->lost)
        return;
    if (batch->unsent) {
        write_unsent(child, TAILQ_FIRST(&batch->requests));
        batch_send(child);
    }
    bool is_free =
        !batch->count && (!batch->taken_back || channel_room(&child->channel) == CHANNEL_RING_SIZE);
    if (child->channel.broken || batch->is_garbled) {
        child_kill(child, OUTCOME_CRASHED,
                   "was killed for overwriting the memory that it shares with the broker");
    } else if (is_free) {
        batch->taken_back = false;
        child_set_state(child, CHILD_IDLE);
        if (buffer_is_large(&batch->inbox))
            watch_schedule(child);
        if (child->retiring) {
            child_read_messages(child);
            child_retire(child);
        }
    }
}

void batch_collect_all(void)
{
    for (struct child *child = TAILQ_FIRST(&batch_holders), *next; child; child = next) {
        next = TAILQ_NEXT(child, in_all_busy);
        batch_collect(child);
    }
}

/* Whether to turn again in place of sleeping, since quick jobs have only just been handed over. */
static bool keep_turning(void)
{
    static struct spin spin;
    struct child *child;
    TAILQ_FOREACH (child, &batch_holders, in_all_busy)
        if (child->batch.load < POLICY_SHARE_NS && broker.now - child->since < SPIN_SECONDS)
            return channel_has(&child->channel, CHANNEL_BYTES) || spin_once(&spin);
    return false;
}

void batch_await_all(void)
{
    if (keep_turning()) {
        broker_hurry();
        return;
    }
    struct child *child;
    TAILQ_FOREACH (child, &batch_holders, in_all_busy) {
        bool needs_room = child->batch.unsent || !child->batch.count;
        if (!child->lost &&
            !channel_await(&child->channel, CHANNEL_BYTES | (needs_room ? CHANNEL_ROOM : 0)))
            broker_hurry();
    }
}

void batch_unawait_all(void)
{
    struct child *child;
    TAILQ_FOREACH (child, &batch_holders, in_all_busy)
        channel_await(&child->channel, 0);
}

const struct request *batch_first_unstarted(struct child *child)
{
    struct batch *batch = &child->batch;
    uint32_t number = channel_first_unstarted(&child->channel, batch->oldest, batch->end);
    const struct request *request = TAILQ_FIRST(&batch->requests);
    for (uint32_t i = batch->oldest; request && i != number; i++)
        request = TAILQ_NEXT(request, in_queue);
    return request;
}

static void put_back_from(struct child *child, uint32_t kept)
{
    struct batch *batch = &child->batch;
    batch->taken_back = true;
    while (batch->count > kept) {
        struct request *last = remove_request(batch, TAILQ_LAST(&batch->requests, request_queue));
        if (child->crew->pool)
            queue_put_back(last);
        else
            crew_keep_first(child->crew, last);
        child->quota++;
    }
}

/* No more of the batch starts. Returns how many of its jobs have. */
static uint32_t bar_unstarted(struct child *child)
{
    struct batch *batch = &child->batch;
    return channel_take_back(&child->channel, batch->oldest, batch->end) - batch->oldest;
}

void batch_withdraw(struct child *child)
{
    if (child->state != CHILD_BUSY)
        return;
    /* Copying a large request can take long, and would take as long anywhere else. */
    if (!large_request(child))
        put_back_from(child, bar_unstarted(child));
    read_replies(child);
}

void batch_abandon(struct child *child)
{
    if (child->state != CHILD_BUSY)
        return;
    struct request *large = large_request(child);
    uint32_t started = bar_unstarted(child);
    /* The mere copy of a large request may be what has killed the worker, so it gets one more try.
     */
    if (large && !started) {
        started = large->has_lost_a_worker;
        large->has_lost_a_worker = true;
    }
    put_back_from(child, started);
    read_replies(child);
    child->batch.unsent = 0;
}

void batch_fail(struct child *child, enum outcome outcome, const char *cause)
{
    struct batch *batch = &child->batch;
    while (batch->count)
        request_fail(remove_request(batch, TAILQ_FIRST(&batch->requests)), outcome, cause);
}

struct resp_string batch_running_name(const struct child *child)
{
    const struct request *request = TAILQ_FIRST(&child->batch.requests);
    if (!request)
        return (struct resp_string){"", 0};
    struct resp_string name = resp_name(request_bytes(request), request->size);
    name.size = name.size < JOB_NAME_MAX ? name.size : JOB_NAME_MAX;
    return name;
}
