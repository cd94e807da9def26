#include "daemon/broker/workers/batch.h"

#include "daemon/broker/container.h"
#include "daemon/broker/events.h"
#include "daemon/broker/invariant.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/workers/keep_failed.h"

#include <math.h>
#include <sys/param.h>

enum {
    ERROR_ROOM = 8192, /* an error reply is not held to max_reply */
    BYTES_A_NS = 4,    /* the speed of copying */
};

/* Of a large request in one pass, so that clients go on sending and reading during the copy. */
enum { WRITE_AT_ONCE = 256 << 10 };

static bool is_idle(struct wide_rings *rings)
{
    return batch_is_done(CONTAINER_OF(rings, struct batch, wide_rings));
}

int batch_open(struct batch *batch, struct batch_terms *terms)
{
    *batch = (struct batch){.terms = terms};
    TAILQ_INIT(&batch->jobs);
    wide_rings_init(&batch->wide_rings, &batch->channel, is_idle);
    return channel_create(&batch->channel);
}

void batch_close(struct batch *batch)
{
    INVARIANT(!batch->count);
    wide_rings_stop(&batch->wide_rings);
    channel_close(&batch->channel);
}

uint32_t batch_expected_cost(const struct batch_terms *terms, const struct job *job)
{
    uint32_t known = terms->costs[job->name_hash % BATCH_COST_SLOTS];
    return (known ?: POLICY_UNKNOWN_NS) + job->size / BYTES_A_NS;
}

/* A large request has its worker to itself. */
static struct job *large_request(const struct batch *batch)
{
    struct job *first = TAILQ_FIRST(&batch->jobs);
    return batch->count == 1 && first->size >= FRAME_LARGE ? first : NULL;
}

static bool is_open(const struct batch *batch)
{
    return batch->state == BATCH_OPEN || batch->state == BATCH_BEGUN;
}

bool batch_can_take(struct batch *batch, const struct job *job)
{
    size_t needed = sizeof(struct frame) + job->size;
    if (!is_open(batch) || batch->arrival.state || job->size >= FRAME_LARGE || large_request(batch))
        return false;
    if (batch->room < needed)
        batch->room = channel_room(&batch->channel);
    return batch->room >= needed;
}

static void start_clock(struct batch *batch)
{
    batch->progress_at = events_now;
    if (batch->count)
        TAILQ_FIRST(&batch->jobs)->deadline = events_now + (batch->terms->timeout ?: INFINITY);
}

/* The worker runs a large request in place if it finds all of it in the ring. */
static bool is_held_back(const struct batch *batch)
{
    return batch->unsent && batch->count &&
           sizeof(struct frame) + TAILQ_FIRST(&batch->jobs)->size <= batch->channel.ring_size;
}

static void write_unsent(struct batch *batch)
{
    const struct job *job = TAILQ_FIRST(&batch->jobs);
    size_t room = channel_room(&batch->channel);
    room = MIN(room, WRITE_AT_ONCE);
    while (batch->unsent && room) {
        size_t piece = MIN(MIN(batch->unsent, room), FRAME_PIECE);
        channel_write(&batch->channel, job->bytes + job->size - batch->unsent, piece);
        batch->unsent -= piece;
        room -= piece;
        batch_publish(batch);
    }
}

void batch_add(struct batch *batch, struct job *job)
{
    TAILQ_INSERT_TAIL(&batch->jobs, job, in_list);
    if (!batch->count++) {
        batch->oldest = batch->end;
        if (batch->wide_rings.needed)
            wide_rings_fit(&batch->wide_rings);
        batch->room = batch->channel.ring_size;
        channel_rewind(&batch->channel);
        start_clock(batch);
    }
    batch->state = BATCH_OPEN;
    batch->load += job->cost;
    job->handed_at = events_now;

    struct frame frame = {job->size, batch->end++, job->cost, job->kind, 0};
    frame_seal(&frame, job->bytes);
    channel_write(&batch->channel, &frame, sizeof frame);
    if (job->size >= FRAME_LARGE) {
        wide_rings_note(&batch->wide_rings, sizeof frame + job->size);
        batch->unsent = job->size;
        write_unsent(batch);
        return;
    }
    channel_write(&batch->channel, job->bytes, job->size);
    batch->room -= sizeof frame + job->size;
}

void batch_publish(struct batch *batch)
{
    if (is_held_back(batch))
        return;
    channel_publish(&batch->channel);
    batch->news |= CHANNEL_BYTES;
}

static void remove_job(struct batch *batch, struct job *job)
{
    TAILQ_REMOVE(&batch->jobs, job, in_list);
    batch->count--;
    batch->load -= job->cost;
}

static void consume(struct batch *batch, size_t size)
{
    channel_consume(&batch->channel, size);
    batch->news |= CHANNEL_ROOM | CHANNEL_DRAINED;
}

/* Whether the header is that of a reply to the oldest job. */
static bool is_expected(const struct batch *batch, const struct frame *frame)
{
    return batch->count && !batch->unsent && frame->number == batch->oldest &&
           frame->kind >= FRAME_REPLY_PART && frame->size <= batch->terms->max_reply + ERROR_ROOM;
}

/* Gives the oldest job's handler `size` bytes of the frame. False if it finds them invalid. */
static inline bool deliver(struct batch *batch, const struct frame *frame, const char *bytes,
                           size_t size)
{
    struct job *job = TAILQ_FIRST(&batch->jobs);
    struct job_reply reply = {bytes, size, frame->kind != FRAME_REPLY_PART,
                              frame->kind == FRAME_REPLY_ERROR ? OUTCOME_ERROR : OUTCOME_OK,
                              frame->cost + frame->size / BYTES_A_NS};
    if (!reply.is_last)
        return job->handler->take_reply(job, &reply);

    /* The handler may free the job. */
    uint32_t *cost = &batch->terms->costs[job->name_hash % BATCH_COST_SLOTS];
    remove_job(batch, job);
    if (!job->handler->take_reply(job, &reply)) {
        TAILQ_INSERT_HEAD(&batch->jobs, job, in_list);
        batch->count++;
        batch->load += job->cost;
        return false;
    }
    *cost = policy_learn_cost(*cost, reply.cost);
    batch->oldest++;
    batch->answered++;
    return true;
}

static bool is_small_and_whole(const struct frame *frame)
{
    return frame->size < FRAME_LARGE && frame->kind != FRAME_REPLY_PART;
}

/* These four take what they can of `unread` bytes, and return how many. */

static size_t read_small_replies(struct batch *batch, size_t unread)
{
    static char copy[2 * FRAME_LARGE];
    size_t size = MIN(unread, sizeof copy), used = 0;
    channel_peek(&batch->channel, copy, size);
    for (struct frame frame; size - used >= sizeof frame; used += sizeof frame + frame.size) {
        const char *payload = copy + used + sizeof frame;
        memcpy(&frame, copy + used, sizeof frame);
        if (!is_small_and_whole(&frame) || size - used - sizeof frame < frame.size)
            break;
        if (!is_expected(batch, &frame) || !frame_is_intact(&frame, payload) ||
            !deliver(batch, &frame, payload, frame.size)) {
            batch->state = BATCH_BROKEN;
            break;
        }
    }
    if (used)
        start_clock(batch);
    else /* A worker publishes a small frame whole. */
        batch->state = BATCH_BROKEN;
    consume(batch, used);
    return used;
}

/* A small frame has to be copied for its checksum. */
static bool can_pass_on(const struct batch *batch)
{
    const struct frame *frame = &batch->arrival.frame;
    return frame->size >= FRAME_LARGE && frame->kind != FRAME_REPLY_ERROR &&
           TAILQ_FIRST(&batch->jobs)->handler->pass_on;
}

static size_t read_header(struct batch *batch, size_t unread)
{
    struct frame *frame = &batch->arrival.frame;
    if (unread < sizeof *frame) {
        batch->state = BATCH_BROKEN;
        return 0;
    }
    channel_peek(&batch->channel, frame, sizeof *frame);
    if (batch->arrival.state == ARRIVAL_NONE && is_small_and_whole(frame))
        return read_small_replies(batch, unread);
    if (!is_expected(batch, frame) || (frame->size >= FRAME_LARGE && !frame_is_intact(frame, ""))) {
        batch->state = BATCH_BROKEN;
        return 0;
    }
    consume(batch, sizeof *frame);
    wide_rings_note(&batch->wide_rings, sizeof *frame + frame->size);
    batch->arrival.state = can_pass_on(batch) ? ARRIVAL_PASSING : ARRIVAL_STALLED;
    batch->arrival.size = batch->arrival.passed = 0;
    batch->arrival.stalled_at = events_now;
    return sizeof *frame;
}

/* All of the frame has come, and `size` bytes of it are in the handler's room. */
static void end_frame(struct batch *batch, size_t size)
{
    const struct frame *frame = &batch->arrival.frame;
    bool is_damaged =
        batch->arrival.state == ARRIVAL_COPYING && !frame_is_intact(frame, batch->arrival.room);
    batch->arrival.state = frame->kind == FRAME_REPLY_PART ? ARRIVAL_BETWEEN_PARTS : ARRIVAL_NONE;
    if (is_damaged || !deliver(batch, frame, NULL, size))
        batch->state = BATCH_BROKEN;
    else if (frame->kind != FRAME_REPLY_PART)
        start_clock(batch);
}

static size_t read_payload(struct batch *batch, size_t unread)
{
    const struct frame *frame = &batch->arrival.frame;
    bool copies = batch->arrival.state == ARRIVAL_COPYING;
    size_t size = MIN(MIN(frame->size - batch->arrival.size, unread), FRAME_PIECE);
    if (copies)
        channel_peek(&batch->channel,
                     batch->arrival.room + (batch->arrival.size - batch->arrival.passed), size);
    consume(batch, size);
    batch->arrival.size += size;
    if (batch->arrival.size == frame->size)
        end_frame(batch, copies ? frame->size - batch->arrival.passed : 0);
    return size;
}

/* The time that a worker waits for room is not the job's. */
static void end_stall(struct batch *batch, enum arrival_state state)
{
    batch->arrival.state = state;
    TAILQ_FIRST(&batch->jobs)->deadline += events_now - batch->arrival.stalled_at;
    batch->progress_at += events_now - batch->arrival.stalled_at;
}

static size_t pass_on(struct batch *batch, size_t unread)
{
    const struct frame *frame = &batch->arrival.frame;
    struct job *job = TAILQ_FIRST(&batch->jobs);
    struct job_offer offer = {.left = frame->size - batch->arrival.size,
                              .is_last = frame->kind == FRAME_REPLY_OK};
    offer.size = MIN(offer.left, unread);
    offer.bytes = channel_locate(&batch->channel, &offer.size);
    size_t size = job->handler->pass_on(job, &offer);
    if (size)
        consume(batch, size);
    batch->arrival.passed = batch->arrival.size += size;
    if (size < offer.size && !batch_is_stalled(batch)) {
        batch->arrival.state = ARRIVAL_STALLED;
        batch->arrival.stalled_at = events_now;
    } else if (size == offer.size && batch_is_stalled(batch)) {
        end_stall(batch, ARRIVAL_PASSING);
    }
    if (size == offer.left)
        end_frame(batch, 0);
    return size;
}

/* A reply that is all there does not wait for room once its worker has gone. */
static bool find_room(struct batch *batch, size_t unread, bool worker_has_gone)
{
    struct job *job = TAILQ_FIRST(&batch->jobs);
    size_t left = batch->arrival.frame.size - batch->arrival.size;
    enum job_room answer =
        job->handler->make_room(job, left, !worker_has_gone || unread < left, &batch->arrival.room);
    if (answer == JOB_ROOM_LATER)
        return false;
    if (answer == JOB_ROOM_UNWANTED)
        channel_cancel(&batch->channel, batch->oldest);
    end_stall(batch, answer == JOB_ROOM_MADE ? ARRIVAL_COPYING : ARRIVAL_SKIPPING);
    return true;
}

/* It reads only what is there when it begins, so that no worker can keep the broker to itself. */
static void read_replies(struct batch *batch, bool worker_has_gone)
{
    size_t unread = channel_unread(&batch->channel);
    while (batch->state != BATCH_BROKEN) {
        enum arrival_state state = batch->arrival.state;
        if (state == ARRIVAL_STALLED) {
            if (unread && can_pass_on(batch))
                unread -= pass_on(batch, unread);
            if (!batch_is_stalled(batch))
                continue;
            if (!find_room(batch, unread, worker_has_gone))
                break;
            unread -= read_payload(batch, unread);
        } else if (!unread) {
            break;
        } else if (state == ARRIVAL_NONE || state == ARRIVAL_BETWEEN_PARTS) {
            unread -= read_header(batch, unread);
        } else if (state == ARRIVAL_PASSING) {
            unread -= pass_on(batch, unread);
        } else {
            unread -= read_payload(batch, unread);
        }
    }
}

void batch_collect(struct batch *batch)
{
    read_replies(batch, false);
    if (batch->unsent)
        write_unsent(batch);
    if (batch->channel.broken)
        batch->state = BATCH_BROKEN;
}

bool batch_is_done(struct batch *batch)
{
    return !batch->count && (is_open(batch) || (batch->state == BATCH_TAKEN_BACK &&
                                                channel_has(&batch->channel, CHANNEL_DRAINED)));
}

bool batch_must_ring(struct batch *batch)
{
    unsigned news = batch->news;
    batch->news = 0;
    return news && channel_must_ring(&batch->channel, news);
}

bool batch_await(struct batch *batch)
{
    /* Room for a stalled reply is no news of the worker's. */
    if (batch_is_stalled(batch))
        return true;
    if (is_held_back(batch))
        return false;
    return channel_await(&batch->channel, CHANNEL_BYTES | (batch->unsent ? CHANNEL_ROOM : 0) |
                                              (batch->count ? 0 : CHANNEL_DRAINED));
}

void batch_unawait(struct batch *batch)
{
    channel_await(&batch->channel, 0);
}

struct job *batch_find(const struct batch *batch, uint32_t number)
{
    struct job *job = TAILQ_FIRST(&batch->jobs);
    for (uint32_t i = batch->oldest; job && i != number; i++)
        job = TAILQ_NEXT(job, in_list);
    return job;
}

const struct job *batch_first_unstarted(struct batch *batch)
{
    const struct job *job =
        batch_find(batch, channel_first_unstarted(&batch->channel, batch->oldest, batch->end));
    if (!job && batch->state == BATCH_OPEN)
        batch->state = BATCH_BEGUN;
    return job;
}

/* No more of the batch starts. Returns how many of its jobs have. */
static uint32_t bar_unstarted(struct batch *batch)
{
    uint32_t started =
        channel_take_back(&batch->channel, batch->oldest, batch->end) - batch->oldest;
    /* A job that has begun to reply has started, whatever the channel says. */
    return started ?: batch->arrival.state != ARRIVAL_NONE;
}

static void give_back_all_but(struct batch *batch, uint32_t kept)
{
    if (batch->state != BATCH_BROKEN)
        batch->state = BATCH_TAKEN_BACK;
    while (batch->count > kept) {
        struct job *last = TAILQ_LAST(&batch->jobs, job_list);
        remove_job(batch, last);
        batch->terms->give_back(batch->terms, last);
    }
}

void batch_withdraw(struct batch *batch)
{
    /* Copying a large request can take long, and would take as long anywhere else. */
    if (!large_request(batch))
        give_back_all_but(batch, bar_unstarted(batch));
    read_replies(batch, false);
}

void batch_abandon(struct batch *batch)
{
    if (!batch->count)
        return;
    struct job *large = large_request(batch);
    uint32_t started = bar_unstarted(batch);
    /* The mere copy of a large request may have killed the worker, so it gets one more try. */
    if (large && !started) {
        started = large->has_lost_a_worker;
        large->has_lost_a_worker = true;
    }
    give_back_all_but(batch, started);
    read_replies(batch, true);
    batch->unsent = 0;
}

void batch_fail(struct batch *batch, enum outcome outcome, const char *cause)
{
    batch->arrival.state = ARRIVAL_NONE;
    for (struct job *job; (job = TAILQ_FIRST(&batch->jobs));) {
        remove_job(batch, job);
        keep_failed_add(batch->terms->pool, job, outcome);
        job->handler->fail(job, outcome, cause);
    }
}

void batch_check(const struct batch *batch)
{
    uint64_t load = 0, count = 0;
    const struct job *job;
    TAILQ_FOREACH (job, &batch->jobs, in_list) {
        INVARIANT(job->state == JOB_HANDED);
        load += job->cost;
        count++;
    }
    INVARIANT(load == batch->load && count == batch->count && count <= batch->end - batch->oldest);
    INVARIANT(!batch->unsent || count == 1);
    INVARIANT(!batch->arrival.state || count);
    INVARIANT(batch->arrival.passed <= batch->arrival.size);
}
