#include "daemon/worker/loop.h"

#include "daemon/crash/report.h"
#include "daemon/crash/sampler.h"
#include "daemon/runtimes/job_file.h"
#include "daemon/util/clock.h"
#include "daemon/util/job_name.h"
#include "daemon/util/process.h"
#include "daemon/util/spin.h"
#include "daemon/worker/fork_copy.h"
#include "daemon/worker/retire.h"
#include "daemon/worker/sandbox.h"
#include "ipc/frame.h"
#include "ipc/message.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    INSTANT_NS = 250,       /* the cost of a job that is not timed */
    RING_AFTER_NS = 100000, /* how much work a finished reply may wait behind */
    SPIN_NS = 40000,
    LONG_JOB_NS = 1000000, /* beside this, waking the broker costs nothing */
};

struct loop {
    struct channel *channel;
    const struct conf *conf;
    const struct job_type *application;
    struct buffer inbox, reply;
    struct resp_words words;
    pid_t pid;
    uint32_t number;        /* of the running job */
    uint64_t began_ns;      /* when it began */
    uint64_t sending_ns;    /* what that has spent on sending, which is not its own cost */
    bool has_sent_large;    /* and the broker may not have read it all */
    uint64_t unreported_ns; /* the cost of the replies published since the broker was last told */
    uint64_t short_waits;   /* in a row */
    struct spin spin;
    struct {
        char *frame; /* NULL, or room in the channel where all but a frame's header is written */
        uint32_t size;
    } placed;
};

/* A worker has one loop. It is here so that a running job can send a part of its reply. */
static struct loop *running;

static void check_channel(bool is_sound)
{
    if (!is_sound)
        report_fatal("the memory that it shares with the broker was overwritten");
}

static void tell_broker(struct loop *loop, unsigned events)
{
    if (channel_must_ring(loop->channel, events))
        message_send(PROCESS_SOCKET_FD, (struct message){.type = MESSAGE_BELL}, NULL, NULL);
    if (events & CHANNEL_BYTES)
        loop->unreported_ns = 0;
}

static void release_buffers_if_idle(struct loop *loop)
{
    bool are_large = buffer_is_large(&loop->inbox) || buffer_is_large(&loop->reply);
    if (!are_large || buffer_size(&loop->inbox) ||
        poll(&(struct pollfd){PROCESS_SOCKET_FD, POLLIN, 0}, 1, BUFFER_KEEP_MS) != 0)
        return;
    buffer_free(&loop->inbox);
    buffer_free(&loop->reply);
    free(loop->words.words);
    loop->words = (struct resp_words){0};
}

static void sleep_until(struct loop *loop, enum channel_event event)
{
    struct message_received bell;
    bool sleeps = channel_await(loop->channel, event);
    if (sleeps && event == CHANNEL_BYTES)
        release_buffers_if_idle(loop);
    if (sleeps && message_receive(PROCESS_SOCKET_FD, &bell, NULL) == MESSAGE_CLOSED)
        retire_worker();
    check_channel(channel_await(loop->channel, 0));
}

/* It spins only while waits keep being short, so a pool under light load does not. */
static void wait_for(struct loop *loop, enum channel_event event)
{
    if (channel_has(loop->channel, event))
        return;
    tell_broker(loop, CHANNEL_BYTES);
    /* The time that a job waits for its client does not make it slow. */
    uint64_t began = clock_ns(), now = began, job_began = atomic_exchange(&sampler_began_ns, 0);
    while (!channel_has(loop->channel, event))
        if (loop->short_waits < 2 || now - began > SPIN_NS || !spin_once(&loop->spin, &now)) {
            sleep_until(loop, event);
            now = clock_ns();
        }
    if (job_began)
        sampler_note_start(job_began + now - began);
    loop->short_waits = now - began < 2 * SPIN_NS ? loop->short_waits + 1 : 0;
}

/* Gives the string that has been placed its header, unless there is none. */
static void send_placed(struct loop *loop, struct frame frame)
{
    if (!loop->placed.frame)
        return;
    frame.size = loop->placed.size;
    frame.number = loop->number;
    frame_seal(&frame, NULL);
    memcpy(loop->placed.frame, &frame, sizeof frame);
    channel_commit(loop->channel, sizeof frame + frame.size);
    channel_publish(loop->channel);
    loop->placed.frame = NULL;
    loop->has_sent_large = true;
}

static void send_header(struct loop *loop, struct frame frame, const char *payload)
{
    bool is_large = frame.size >= FRAME_LARGE;
    send_placed(loop, (struct frame){.kind = FRAME_REPLY_PART});
    frame.number = loop->number;
    frame_seal(&frame, payload);
    if (channel_room(loop->channel) < sizeof frame + (is_large ? 0 : frame.size))
        wait_for(loop, CHANNEL_ROOM);
    channel_write(loop->channel, &frame, sizeof frame);
    loop->has_sent_large |= is_large;
}

/* Of a large frame. */
static void send_in_pieces(struct loop *loop, const char *bytes, size_t size)
{
    for (size_t piece; size; bytes += piece, size -= piece) {
        piece = size < FRAME_PIECE ? size : FRAME_PIECE;
        if (channel_room(loop->channel) < piece) {
            channel_publish(loop->channel);
            wait_for(loop, CHANNEL_ROOM);
        }
        channel_write(loop->channel, bytes, piece);
        if (piece < size)
            channel_publish(loop->channel);
    }
}

static void send_frame(struct loop *loop, struct frame frame, const char *payload)
{
    send_header(loop, frame, payload);
    if (frame.size >= FRAME_LARGE)
        send_in_pieces(loop, payload, frame.size);
    else
        channel_write(loop->channel, payload, frame.size);
    channel_publish(loop->channel);
}

static bool send_part(const char *bytes, size_t size, bool is_urgent)
{
    send_frame(running, (struct frame){.size = (uint32_t)size, .kind = FRAME_REPLY_PART}, bytes);
    if (is_urgent || clock_ns() - running->began_ns > LONG_JOB_NS)
        tell_broker(running, CHANNEL_BYTES);
    return !channel_is_cancelled(running->channel, running->number);
}

/* A large string goes from the job's own memory to the channel, where an error can still replace
 * it. If it fits, it is placed there and waits for the job's end, so that the broker finds a whole
 * reply which it need not copy. Otherwise it is sent as a part. A process that the job has forked
 * has no channel. */
static bool send_string(const char *line, size_t line_size, const char *bytes, size_t size)
{
    struct loop *loop = running;
    struct frame frame = {.size = (uint32_t)(line_size + size + 2), .kind = FRAME_REPLY_PART};
    if (frame.size < FRAME_LARGE || getpid() != loop->pid)
        return false;
    uint64_t began = clock_ns();
    send_placed(loop, frame);
    loop->placed.frame = channel_reserve(loop->channel, sizeof frame + frame.size);
    loop->placed.size = frame.size;
    if (loop->placed.frame) {
        char *payload = loop->placed.frame + sizeof frame;
        mempcpy(mempcpy(mempcpy(payload, line, line_size), bytes, size), "\r\n", 2);
    } else {
        send_header(loop, frame, NULL);
        send_in_pieces(loop, line, line_size);
        send_in_pieces(loop, bytes, size);
        send_in_pieces(loop, "\r\n", 2);
        channel_publish(loop->channel);
    }
    loop->sending_ns += clock_ns() - began;
    return true;
}

/* Sends `fds`, and replaces them with those of the broker's answer. Returns whether it took any. */
static bool ask(enum message_type type, int *fds)
{
    struct message question = {.type = type, .file.job = running->number};
    struct message_received answer = {.message.type = MESSAGE_BELL};
    bool is_asked = message_send(PROCESS_SOCKET_FD, question, NULL, fds);
    fds[0] = -1;
    while (is_asked && answer.message.type == MESSAGE_BELL)
        if (message_receive(PROCESS_SOCKET_FD, &answer, fds) != MESSAGE_OK)
            report_fatal("the broker has hung up in the middle of a job");
    return answer.message.file.is_taken;
}

static int fetch_file(void)
{
    int fds[MESSAGE_FDS] = {-1, -1};
    sandbox_expect_file();
    ask(MESSAGE_WANT_FILE, fds);
    /* The kernel drops a descriptor that the receiver has no room for. */
    errno = EMFILE;
    return fds[0];
}

static bool send_file(int fd)
{
    return ask(MESSAGE_FILE, (int[MESSAGE_FDS]){fd, -1});
}

/* By the time that it answers, the broker has taken back the jobs that wait behind this one. */
static void ask_to_retire(void)
{
    ask(MESSAGE_RETIRE, (int[MESSAGE_FDS]){-1, -1});
}

static void run_ping(struct job *job, void *context)
{
    (void)context;
    resp_write_pong(&job->reply, job->args, job->arg_count);
}

/* These three return what the job cost. */

static uint64_t run_type(struct loop *loop, const struct job_type *type, struct job *job)
{
    loop->began_ns = type->instant ? 0 : clock_ns();
    report_running_job = type;
    sampler_note_start(loop->began_ns);
    job_run(type, job);
    report_running_job = NULL;
    sampler_note_start(0);
    return type->instant ? INSTANT_NS * (1 + job->arg_count / 4) : clock_ns() - loop->began_ns + 1;
}

static uint64_t run_with_file(struct loop *loop, const struct job_type *type, struct job *job)
{
    uint64_t began = clock_ns();
    struct job_file file;
    if (job_file_open(&file, job, loop->words.words + 1))
        run_type(loop, type, job);
    job_file_close(&file);
    job->file = NULL;
    return clock_ns() - began;
}

static uint64_t run_by_name(struct loop *loop, struct job *job, char *payload, size_t size,
                            enum frame_kind kind)
{
    bool has_file = kind >= FRAME_JOB_FILE_RESP2;
    resp_split(payload, size, &loop->words);
    job->args = loop->words.words + 1;
    job->arg_count = loop->words.count - 1;
    struct resp_string name = loop->words.words[0];
    const struct job_type *type = job_find(name);
    if (type)
        return has_file ? run_with_file(loop, type, job) : run_type(loop, type, job);
    /* The broker passes PING on while a pool cannot serve, to have it wait like any job. */
    static const struct job_type ping = {.name = "ping", .run = run_ping, .instant = true};
    if (job_name_reserved(name) == RESERVED_PING)
        return run_type(loop, &ping, job);
    job_fail(job, JOB_UNKNOWN_FORMAT, JOB_NAME_MAX, name.bytes);
    return INSTANT_NS;
}

void loop_run_one(struct job *job, char *payload, size_t size, enum frame_kind kind)
{
    struct loop loop = {0};
    run_by_name(&loop, job, payload, size, kind);
    free(loop.words.words);
}

static void answer(struct loop *loop, const struct frame *request, char *payload)
{
    static const struct job_courier courier = {send_part, fetch_file, send_file, ask_to_retire};
    buffer_truncate(&loop->reply, 0);
    loop->number = request->number;
    struct resp_string whole = {payload, request->size};
    struct job job = {
        .args = &whole,
        .arg_count = 1,
        .reply = {.out = &loop->reply,
                  .resp3 =
                      request->kind == FRAME_JOB_RESP3 || request->kind == FRAME_JOB_FILE_RESP3,
                  .limit = loop->conf->max_reply,
                  .divert = request->kind == FRAME_JOB_HTTP ? NULL : send_string},
        .courier = &courier,
    };
    loop->sending_ns = 0;
    uint64_t cost = request->kind == FRAME_JOB_HTTP
                        ? run_type(loop, loop->application, &job)
                        : run_by_name(loop, &job, payload, whole.size, request->kind);
    cost -= loop->sending_ns < cost ? loop->sending_ns : 0;

    struct frame reply = {.size = (uint32_t)buffer_size(&loop->reply),
                          .cost = cost < FRAME_MAX_COST ? cost : FRAME_MAX_COST,
                          .kind = job.has_failed ? FRAME_REPLY_ERROR : FRAME_REPLY_OK};
    loop->unreported_ns += cost;
    if (loop->placed.frame && !reply.size)
        send_placed(loop, reply);
    else
        send_frame(loop, reply, loop->reply.data ?: "");
}

/* Waking the broker costs as much as a short job, so it is done less often while many are left. */
static bool should_report(const struct loop *loop, const struct frame *next)
{
    if (!loop->unreported_ns || loop->unreported_ns + next->cost < RING_AFTER_NS)
        return false;
    uint64_t jobs_left = buffer_size(&loop->inbox) / (sizeof *next + next->size);
    return jobs_left < 3 || 2 * loop->unreported_ns >= jobs_left * next->cost;
}

static void run_inbox(struct loop *loop)
{
    struct frame frame;
    enum resp_result result;
    while ((result = frame_peek(&loop->inbox, FRAME_MAX_SIZE, &frame)) == RESP_COMPLETE) {
        if (should_report(loop, &frame))
            tell_broker(loop, CHANNEL_BYTES);
        /* No job may run while another's payload, which has no checksum, lies in the ring. */
        if (loop->has_sent_large)
            wait_for(loop, CHANNEL_DRAINED);
        loop->has_sent_large = false;
        if (channel_start_job(loop->channel, frame.number))
            answer(loop, &frame, buffer_bytes(&loop->inbox) + sizeof frame);
        buffer_consume(&loop->inbox, sizeof frame + frame.size);
    }
    check_channel(result != RESP_INVALID && !loop->channel->broken);
}

/* A large request that is all there is run where it lies. It has the worker to itself, so the
 * broker writes nothing more until it is answered. Returns false if the next bytes are anything
 * else. */
static bool run_in_place(struct loop *loop)
{
    struct frame frame;
    size_t size = buffer_size(&loop->inbox) ? 0 : channel_unread(loop->channel);
    char *start = channel_locate(loop->channel, &size);
    if (size < sizeof frame + FRAME_LARGE)
        return false;
    memcpy(&frame, start, sizeof frame);
    if (size != sizeof frame + frame.size)
        return false;
    check_channel(frame_is_intact(&frame, NULL));
    channel_consume(loop->channel, size);
    fork_copy_begin(start, size);
    if (channel_start_job(loop->channel, frame.number))
        answer(loop, &frame, start + sizeof frame);
    fork_copy_end();
    check_channel(!loop->channel->broken);
    return true;
}

void loop_run(struct channel *channel, const struct conf *conf, const struct job_type *application)
{
    struct loop loop = {
        .channel = channel, .conf = conf, .application = application, .pid = getpid()};
    running = &loop;
    for (;;) {
        wait_for(&loop, CHANNEL_BYTES);
        channel_note_cpu(channel);
        if (run_in_place(&loop))
            continue;
        channel_read(channel, &loop.inbox);
        tell_broker(&loop, CHANNEL_ROOM | CHANNEL_DRAINED);
        run_inbox(&loop);
    }
}
