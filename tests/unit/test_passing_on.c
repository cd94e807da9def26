/* A large RESP reply that goes from the channel straight to its client. This file plays a worker
 * that goes on writing to the channel meanwhile. */
#include "daemon/broker/front/connection.h"
#include "daemon/broker/front/resp_session.h"
#include "daemon/broker/in_force.h"
#include "daemon/broker/workers/batch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#define LINE "$1000000\r\n"

enum { STRING = 1000000, REPLY = sizeof LINE - 1 + STRING + 2 }; /* more than a socket takes */

static struct endpoint endpoint;
static struct lane lane;
static struct batch batch;
static struct channel worker;
static struct buffer received;
static int client;

static void pass(void)
{
    batch_collect(&batch);
    if (batch.state == BATCH_BROKEN)
        batch_fail(&batch, OUTCOME_CRASHED, "broken");
    connection_admit_all();
    connection_flush_all();
}

static void awake(void)
{
}

/* The worker has started a job of a client that has been quick so far. */
static int set_up(void **state)
{
    (void)state;
    static const struct conf_pool pool;
    static struct batch_terms terms = {.max_reply = 1 << 20, .pool = &pool};
    int pair[2], channel = batch_open(&batch, &terms);
    assert_true(channel_attach(&worker, channel));
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair);
    client = pair[0];
    assert_true(connection_open(pair[1], &endpoint));
    TAILQ_FIRST(&endpoint.connections)->is_quick = true;
    dprintf(client, "job\n");
    struct job *job;
    while (!(job = fence_peek(&lane)))
        ev_run(EV_DEFAULT_UC, EVRUN_NOWAIT);
    fence_pass(&lane, job, 1);
    batch_add(&batch, job);
    assert_true(channel_start_job(&worker, 0));
    return close(channel);
}

static int tear_down(void **state)
{
    (void)state;
    connection_close_all(&endpoint);
    connection_flush_all();
    batch_close(&batch);
    channel_close(&worker);
    buffer_free(&received);
    close(client);
    return account_total != 0;
}

/* Returns where the reply lies in the channel. No time passes, so the broker waits for the client.
 */
static char *reply_with(const char *start, const char *end)
{
    struct frame frame = {.size = REPLY, .kind = FRAME_REPLY_OK};
    frame_seal(&frame, NULL);
    channel_write(&worker, &frame, sizeof frame);
    char *reply = memset(channel_reserve(&worker, REPLY), 'x', REPLY);
    mempcpy(reply, start, strlen(start));
    mempcpy(reply + REPLY - strlen(end), end, strlen(end));
    channel_commit(&worker, REPLY);
    channel_publish(&worker);
    batch_collect(&batch);
    return reply;
}

/* Until a connection that has no more to say is closed. */
static void receive_all(void)
{
    enum { READ_SIZE = 1 << 20 };
    shutdown(client, SHUT_WR);
    for (ssize_t size = -1; size;) {
        size = read(client, buffer_reserve(&received, READ_SIZE), READ_SIZE);
        buffer_commit(&received, size > 0 ? (size_t)size : 0);
        ev_run(EV_DEFAULT_UC, EVRUN_NOWAIT);
    }
    buffer_append(&received, "", 1);
}

static void assert_whole_string(void)
{
    assert_int_equal(strlen(received.data), REPLY);
    assert_memory_equal(received.data, LINE, strlen(LINE));
    assert_string_equal(received.data + REPLY - 2, "\r\n");
}

static void a_quick_client_is_sent_its_reply_with_no_copy(void **state)
{
    (void)state;
    reply_with(LINE, "\r\n");
    assert_true(batch_is_stalled(&batch));
    assert_in_range(account_total, 0, ACCOUNT_SMALL);
    assert_int_equal(recv(client, &(char){0}, 1, MSG_PEEK), 1);
    receive_all();
    assert_whole_string();
    assert_int_equal(strspn(received.data + strlen(LINE), "x"), STRING);
}

static void the_framing_is_the_brokers_own(void **state)
{
    (void)state;
    memset(reply_with(LINE, "\r\n"), '+', REPLY);
    receive_all();
    assert_whole_string();
}

static void so_it_is_when_the_rest_is_copied_for_a_slow_client(void **state)
{
    (void)state;
    memset(reply_with(LINE, "\r\n"), '+', REPLY);
    events_now += 0.5;
    batch_collect(&batch);
    assert_true(batch_is_done(&batch));
    receive_all();
    assert_whole_string();
}

static void the_rest_outlives_its_worker(void **state)
{
    (void)state;
    reply_with(LINE, "\r\n");
    batch_abandon(&batch);
    assert_int_equal(batch.count, 0);
    receive_all();
    assert_whole_string();
}

static void no_error_lands_inside_a_reply_that_has_begun(void **state)
{
    (void)state;
    reply_with(LINE, "\r\n");
    batch_fail(&batch, OUTCOME_CRASHED, "broken");
    receive_all();
    assert_in_range(strlen(received.data), strlen(LINE), REPLY - 1);
    assert_null(strstr(received.data, "CRASHED"));
}

static void a_client_that_has_gone_is_not_waited_for(void **state)
{
    (void)state;
    reply_with(LINE, "\r\n");
    connection_close_all(&endpoint);
    batch_collect(&batch);
    assert_true(batch_is_done(&batch));
}

static void a_string_of_the_wrong_length_reaches_no_client(void **state)
{
    (void)state;
    reply_with("$0999991\r\n", "\r\n+forged\r\n");
    receive_all();
    assert_string_equal(received.data, "-CRASHED broken\r\n");
}

static void nor_does_one_with_no_end(void **state)
{
    (void)state;
    reply_with(LINE, "");
    receive_all();
    assert_string_equal(received.data, "-CRASHED broken\r\n");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_quick_client_is_sent_its_reply_with_no_copy),
        TEST(the_framing_is_the_brokers_own),
        TEST(so_it_is_when_the_rest_is_copied_for_a_slow_client),
        TEST(the_rest_outlives_its_worker),
        TEST(no_error_lands_inside_a_reply_that_has_begun),
        TEST(a_client_that_has_gone_is_not_waited_for),
        TEST(a_string_of_the_wrong_length_reaches_no_client),
        TEST(nor_does_one_with_no_end),
    };
    in_force_replace(conf_parse("/nowhere/b.ini", "", 0));
    events_init(pass, awake);
    connection_init_endpoint(&endpoint, &resp_session_protocol, NULL);
    fence_init_lane(&lane, 1);
    fence_open_lane(&lane, &endpoint.queue);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
