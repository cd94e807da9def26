/* Any bytes from a worker: as a message on its socket, and as writes to its channel between the
 * steps of the broker's batch. What passes the checks must be what the worker had sealed, and each
 * job must end or be given back exactly once. */
#include "daemon/broker/workers/batch.h"
#include "ipc/message.h"

#include <assert.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { POSITIONS_SIZE = 192, MAX_PAYLOAD = 64, JOBS = 16 };

static void check_message(const uint8_t *data, size_t size)
{
    static int pair[2];
    if (!pair[1])
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair);
    struct message_received received;
    if (send(pair[1], data, size, 0) < 0 || message_receive(pair[0], &received, NULL) != MESSAGE_OK)
        return;
    assert(received.message.type && received.message.type < MESSAGE_TYPES);
    assert(strlen(received.text) <= size - sizeof received.message);
}

static struct job jobs[JOBS];
static int ends[JOBS];
static enum job_room next_answer;
static char room[FRAME_LARGE];

/* Each byte of the payload is the job's number, so the reader can tell what was sealed. */
static void publish_frame(struct channel *worker, uint8_t number, uint8_t shape)
{
    char payload[MAX_PAYLOAD];
    struct frame frame = {.size = shape % MAX_PAYLOAD, .number = number % JOBS};
    frame.kind = FRAME_REPLY_PART + shape / MAX_PAYLOAD;
    memset(payload, (int)frame.number, frame.size);
    frame_seal(&frame, payload);
    if (channel_room(worker) < sizeof frame + frame.size)
        return;
    channel_write(worker, &frame, sizeof frame);
    channel_write(worker, payload, frame.size);
    channel_publish(worker);
}

static enum job_room make_room(struct job *job, size_t size, bool may_wait, char **where)
{
    assert(!ends[job - jobs] && size <= sizeof room);
    *where = room;
    return next_answer == JOB_ROOM_LATER && !may_wait ? JOB_ROOM_MADE : next_answer;
}

static bool take_reply(struct job *job, const struct job_reply *reply)
{
    for (size_t i = 0; i < reply->size; i++)
        assert((reply->bytes ?: room)[i] == job - jobs);
    ends[job - jobs] += reply->is_last;
    return true;
}

static void fail(struct job *job, enum outcome outcome, const char *cause)
{
    (void)outcome, (void)cause;
    ends[job - jobs]++;
}

static void give_back(struct batch_terms *terms, struct job *job)
{
    (void)terms;
    ends[job - jobs]++;
}

static void take_step(struct batch *batch, struct channel *worker, const uint8_t *step)
{
    uint8_t *shared = (uint8_t *)worker->shared;
    switch (step[0] % 6) {
    case 0:
        publish_frame(worker, step[1], step[2]);
        break;
    case 1:
        shared[step[1] % POSITIONS_SIZE] = step[2];
        break;
    case 2:
        shared[POSITIONS_SIZE + CHANNEL_RING_SIZE + step[1]] = step[2];
        break;
    case 3:
        channel_start_job(worker, step[1]);
        break;
    case 4:
        batch_withdraw(batch);
        break;
    default:
        next_answer = (enum job_room)(step[1] % 3);
        batch_collect(batch);
    }
}

static void check_channel(const uint8_t *data, size_t size)
{
    static const struct job_handler handler = {
        .make_room = make_room, .take_reply = take_reply, .fail = fail};
    struct batch_terms terms = {.max_reply = MAX_PAYLOAD, .give_back = give_back};
    struct batch batch;
    struct channel worker;
    int fd = batch_open(&batch, &terms);
    channel_attach(&worker, fd);
    close(fd);
    next_answer = JOB_ROOM_MADE;
    for (int i = 0; i < JOBS; i++) {
        jobs[i] = (struct job){.handler = &handler, .bytes = "x", .size = 1, .state = JOB_HANDED};
        ends[i] = 0;
        batch_add(&batch, &jobs[i]);
    }
    for (const uint8_t *step = data; step + 3 <= data + size; step += 3) {
        take_step(&batch, &worker, step);
        batch_check(&batch);
    }
    batch_abandon(&batch);
    batch_fail(&batch, OUTCOME_CRASHED, "");
    for (int i = 0; i < JOBS; i++)
        assert(ends[i] == 1);
    batch_close(&batch);
    channel_close(&worker);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_message(data, size);
    check_channel(data, size);
    return 0;
}
