/* What the broker accepts from a worker's channel, and replies that come in parts. */
#include "daemon/broker/events.h"
#include "daemon/broker/workers/batch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

enum { MAX_REPLY = 1 << 20, TIMEOUT = 5 };

static struct batch batch;
static struct channel worker;
static struct job jobs[2];

static struct {
    enum job_room answer; /* to the next request for room */
    bool accepts;
    struct buffer reply;
    int ends, given_back;
    enum outcome outcome;
} client;

static enum job_room make_room(struct job *job, size_t size, bool may_wait, char **room)
{
    (void)job;
    *room = buffer_reserve(&client.reply, size);
    return client.answer == JOB_ROOM_LATER && !may_wait ? JOB_ROOM_MADE : client.answer;
}

static bool take_reply(struct job *job, const struct job_reply *reply)
{
    (void)job;
    if (!client.accepts)
        return false;
    if (reply->bytes)
        buffer_append(&client.reply, reply->bytes, reply->size);
    else
        buffer_commit(&client.reply, reply->size);
    client.ends += reply->is_last;
    client.outcome = reply->outcome;
    return true;
}

static void give_back(struct batch_terms *terms, struct job *job)
{
    (void)terms, (void)job;
    client.given_back++;
}

/* The worker has two jobs, and has started the first. */
static int set_up(void **state)
{
    (void)state;
    static const struct job_handler handler = {.make_room = make_room, .take_reply = take_reply};
    static const struct conf_pool pool;
    static struct batch_terms terms = {MAX_REPLY, TIMEOUT, give_back, {0}, &pool};
    client = (typeof(client)){.accepts = true};
    int fd = batch_open(&batch, &terms);
    assert_true(channel_attach(&worker, fd));
    for (int i = 0; i < 2; i++) {
        jobs[i] = (struct job){.handler = &handler, .bytes = "job", .size = 3, .state = JOB_HANDED};
        batch_add(&batch, &jobs[i]);
    }
    assert_true(channel_start_job(&worker, 0));
    return close(fd);
}

static int tear_down(void **state)
{
    (void)state;
    batch_check(&batch);
    channel_close(&batch.channel);
    channel_close(&worker);
    buffer_free(&client.reply);
    return 0;
}

static void publish(struct frame frame, const char *payload)
{
    channel_write(&worker, &frame, sizeof frame);
    channel_write(&worker, payload, strlen(payload));
    channel_publish(&worker);
}

static struct frame sealed(uint32_t number, enum frame_kind kind, const char *payload)
{
    struct frame frame = {.size = (uint32_t)strlen(payload), .number = number, .kind = kind};
    frame_seal(&frame, payload);
    return frame;
}

static void send_frame(uint32_t number, enum frame_kind kind, const char *payload)
{
    publish(sealed(number, kind, payload), payload);
    batch_collect(&batch);
}

static void assert_received(const char *text)
{
    assert_int_equal(buffer_size(&client.reply), strlen(text));
    assert_int_equal(memcmp(client.reply.data ?: "", text, strlen(text)), 0);
}

static void assert_broken(void)
{
    assert_int_equal(batch.state, BATCH_BROKEN);
    assert_int_equal(client.ends, 0);
    assert_int_equal(batch.count, 2);
}

static void the_outcome_is_the_frames_and_not_the_first_bytes(void **state)
{
    (void)state;
    send_frame(0, FRAME_REPLY_ERROR, "+fine");
    assert_int_equal(client.outcome, OUTCOME_ERROR);
    send_frame(1, FRAME_REPLY_OK, "-1");
    assert_int_equal(client.outcome, OUTCOME_OK);
    assert_true(batch_is_done(&batch));
}

static void a_reply_with_another_jobs_number_is_refused(void **state)
{
    (void)state;
    send_frame(1, FRAME_REPLY_OK, "for the second");
    assert_broken();
}

static void a_reply_that_was_overwritten_is_refused(void **state)
{
    (void)state;
    publish(sealed(0, FRAME_REPLY_OK, "yes"), "no!");
    batch_collect(&batch);
    assert_broken();
}

static void a_job_cannot_pass_for_a_reply(void **state)
{
    (void)state;
    send_frame(0, FRAME_JOB_RESP2, "job");
    assert_broken();
}

static void no_room_is_made_for_a_reply_past_max_reply(void **state)
{
    (void)state;
    struct frame frame = {.size = 2 * MAX_REPLY, .kind = FRAME_REPLY_OK};
    frame_seal(&frame, "");
    publish(frame, "");
    batch_collect(&batch);
    assert_broken();
    assert_int_equal(client.reply.capacity, 0);
}

static void a_reply_that_its_protocol_refuses_leaves_the_job_to_fail(void **state)
{
    (void)state;
    client.accepts = false;
    send_frame(0, FRAME_REPLY_OK, "anything");
    assert_broken();
}

static void parts_arrive_one_by_one_and_may_end_with_nothing(void **state)
{
    (void)state;
    send_frame(0, FRAME_REPLY_PART, "one ");
    assert_received("one ");
    assert_false(batch_can_take(&batch, &jobs[1]));
    send_frame(0, FRAME_REPLY_PART, "two");
    assert_int_equal(client.ends, 0);
    send_frame(0, FRAME_REPLY_OK, "");
    assert_int_equal(client.ends, 1);
    assert_received("one two");
}

static void a_part_waits_for_room_and_the_deadline_waits_with_it(void **state)
{
    (void)state;
    double deadline = jobs[0].deadline;
    assert_true(deadline == events_now + TIMEOUT);
    client.answer = JOB_ROOM_LATER;
    send_frame(0, FRAME_REPLY_PART, "patient");
    assert_true(batch_is_stalled(&batch));
    assert_false(channel_has(&worker, CHANNEL_DRAINED));
    assert_received("");
    events_now += 60;
    client.answer = JOB_ROOM_MADE;
    batch_collect(&batch);
    assert_received("patient");
    assert_true(jobs[0].deadline == deadline + 60);
}

static void a_finished_reply_that_waits_for_room_outlives_its_worker(void **state)
{
    (void)state;
    client.answer = JOB_ROOM_LATER;
    send_frame(0, FRAME_REPLY_PART, "all ");
    send_frame(0, FRAME_REPLY_OK, "there");
    batch_abandon(&batch);
    assert_received("all there");
    assert_true(client.ends == 1 && client.given_back == 1);
}

static void a_worker_is_told_of_a_reply_that_nobody_wants(void **state)
{
    (void)state;
    assert_false(channel_is_cancelled(&worker, 0));
    client.answer = JOB_ROOM_UNWANTED;
    send_frame(0, FRAME_REPLY_PART, "in vain");
    assert_true(channel_is_cancelled(&worker, 0));
    assert_false(channel_is_cancelled(&worker, 1));
    send_frame(0, FRAME_REPLY_OK, "end");
    send_frame(1, FRAME_REPLY_OK, "next");
    assert_received("next");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_outcome_is_the_frames_and_not_the_first_bytes),
        TEST(a_reply_with_another_jobs_number_is_refused),
        TEST(a_reply_that_was_overwritten_is_refused),
        TEST(a_job_cannot_pass_for_a_reply),
        TEST(no_room_is_made_for_a_reply_past_max_reply),
        TEST(a_reply_that_its_protocol_refuses_leaves_the_job_to_fail),
        TEST(parts_arrive_one_by_one_and_may_end_with_nothing),
        TEST(a_part_waits_for_room_and_the_deadline_waits_with_it),
        TEST(a_finished_reply_that_waits_for_room_outlives_its_worker),
        TEST(a_worker_is_told_of_a_reply_that_nobody_wants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
