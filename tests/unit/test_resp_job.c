/* A RESP connection and the real worker loop, with one batch between them. The jobs send their
 * replies in parts, and some of those are no RESP. */
#include "daemon/broker/front/connection.h"
#include "daemon/broker/front/resp_session.h"
#include "daemon/broker/in_force.h"
#include "daemon/broker/workers/batch.h"
#include "ipc/message.h"
#include "tests/unit/streaming_worker.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static struct endpoint endpoint;
static struct lane lane;
static struct batch batch;
static struct buffer received;
static int client, bells;
static pid_t worker;

static bool can_serve(const struct endpoint *which)
{
    (void)which;
    return true;
}

static void pass(void)
{
    batch_collect(&batch);
    if (batch.state == BATCH_BROKEN)
        batch_fail(&batch, OUTCOME_CRASHED, "broken");
    connection_admit_all();
    struct job *job = batch_is_done(&batch) ? fence_peek(&lane) : NULL;
    if (job) {
        fence_pass(&lane, job, 1);
        batch_add(&batch, job);
        batch_publish(&batch);
    }
    if (batch_must_ring(&batch))
        message_send(bells, (struct message){.type = MESSAGE_BELL}, NULL, NULL);
    connection_flush_all();
}

static void awake(void)
{
}

static int set_up(void **state)
{
    (void)state;
    static struct batch_terms terms = {.max_reply = 1 << 20};
    int pair[2], channel = batch_open(&batch, &terms);
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair);
    bells = pair[0];
    if (!(worker = fork()))
        streaming_worker_run(channel, pair[1], in_force);
    close(channel);
    close(pair[1]);
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair);
    client = pair[0];
    return !connection_open(pair[1], &endpoint);
}

static int tear_down(void **state)
{
    (void)state;
    kill(worker, SIGKILL);
    waitpid(worker, NULL, 0);
    batch_fail(&batch, OUTCOME_CRASHED, "over");
    connection_close_all(&endpoint);
    connection_flush_all();
    batch_close(&batch);
    buffer_free(&received);
    close(client);
    close(bells);
    return account_total != 0;
}

static void turn_loop(void)
{
    enum { READ_SIZE = 1 << 16 };
    ev_run(EV_DEFAULT_UC, EVRUN_NOWAIT);
    ssize_t size = read(client, buffer_reserve(&received, READ_SIZE), READ_SIZE);
    buffer_commit(&received, size > 0 ? (size_t)size : 0);
    usleep(100);
}

/* Sends the request, and gives what comes back up to the end of a line. */
static const char *call(const char *request)
{
    buffer_truncate(&received, 0);
    dprintf(client, "%s\n", request);
    while (!buffer_size(&received) || received.data[received.end - 1] != '\n')
        turn_loop();
    buffer_append(&received, "", 1);
    return received.data;
}

static void parts_reach_the_client_as_one_reply(void **state)
{
    (void)state;
    assert_string_equal(call("parts \"*2\\r\\n:1\" \"\\r\\n+t\" \"wo\\r\\n\""),
                        "*2\r\n:1\r\n+two\r\n");
}

static void a_whole_reply_that_is_two_values_reaches_no_client(void **state)
{
    (void)state;
    assert_string_equal(call("parts \"+mine\\r\\n+forged\\r\\n\""), "-CRASHED broken\r\n");
}

static void parts_that_add_up_to_no_value_reach_no_client(void **state)
{
    (void)state;
    assert_string_equal(call("parts \"$5\\r\\n\" \"abc\\r\\n\""), "-CRASHED broken\r\n");
}

static void an_endless_reply_ends_at_max_reply_and_frees_its_worker(void **state)
{
    (void)state;
    assert_non_null(strstr(call("endless"), "-ERR the job ran, but its reply is larger"));
    assert_string_equal(call("parts \"+next\\r\\n\""), "+next\r\n");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    static const char ini[] = "[daemon]\nmax_reply = 1M\n";
    const struct CMUnitTest tests[] = {
        TEST(parts_reach_the_client_as_one_reply),
        TEST(a_whole_reply_that_is_two_values_reaches_no_client),
        TEST(parts_that_add_up_to_no_value_reach_no_client),
        TEST(an_endless_reply_ends_at_max_reply_and_frees_its_worker),
    };
    in_force_replace(conf_parse("/nowhere/b.ini", ini, strlen(ini)));
    events_init(pass, awake);
    connection_init_endpoint(&endpoint, &resp_session_protocol, can_serve);
    fence_init_lane(&lane, 1);
    fence_open_lane(&lane, &endpoint.queue);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
