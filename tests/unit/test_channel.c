#include "ipc/channel.h"
#include "ipc/frame.h"
#include "ipc/message.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

static struct channel broker, worker;

static int open_channel(void **state)
{
    (void)state;
    int fd = channel_create(&broker);
    assert_true(channel_attach(&worker, fd));
    assert_int_equal(ftruncate(fd, 0), -1);
    return close(fd);
}

static int close_channel(void **state)
{
    (void)state;
    channel_close(&broker);
    channel_close(&worker);
    return 0;
}

static void bytes_pass_in_order_around_the_ring(void **state)
{
    (void)state;
    static char piece[CHANNEL_RING_SIZE];
    struct buffer inbox = {0};
    unsigned seed = 1;
    for (int round = 0; round < 50; round++) {
        size_t size = 1 + (size_t)rand_r(&seed) % channel_room(&broker);
        for (size_t i = 0; i < size; i++)
            piece[i] = (char)(i * 7 + (size_t)round);
        channel_write(&broker, piece, size);
        assert_int_equal(channel_read(&worker, &inbox), 0);
        channel_publish(&broker);
        assert_int_equal(channel_room(&broker), CHANNEL_RING_SIZE - size);
        assert_int_equal(channel_read(&worker, &inbox), size);
        assert_int_equal(memcmp(buffer_bytes(&inbox), piece, size), 0);
        buffer_consume(&inbox, size);
    }
    buffer_free(&inbox);
}

static void rewound_rings_start_over_on_both_sides(void **state)
{
    (void)state;
    struct buffer inbox = {0};
    for (int round = 0; round < 3; round++) {
        char text[] = {'r', (char)('0' + round)};
        channel_rewind(&broker);
        channel_write(&broker, text, sizeof text);
        channel_publish(&broker);
        channel_read(&worker, &inbox);
        channel_write(&worker, text, 1 + (size_t)round % 2);
        channel_publish(&worker);
        channel_read(&broker, &inbox);
    }
    assert_int_equal(memcmp(inbox.data, "r0rr1r1r2r", 10), 0);
    assert_null(memmem(broker.shared, 4096, "r1", 2));
    buffer_free(&inbox);
}

static void a_sleeper_is_rung_once_and_misses_nothing(void **state)
{
    (void)state;
    assert_false(channel_must_ring(&broker, CHANNEL_BYTES));
    assert_true(channel_await(&worker, CHANNEL_BYTES));
    channel_write(&broker, "x", 1);
    channel_publish(&broker);
    assert_false(channel_must_ring(&broker, CHANNEL_ROOM));
    assert_true(channel_must_ring(&broker, CHANNEL_BYTES));
    assert_false(channel_must_ring(&broker, CHANNEL_BYTES));
    assert_false(channel_await(&worker, CHANNEL_BYTES));
}

static void a_job_starts_or_is_taken_back_but_never_both(void **state)
{
    (void)state;
    assert_true(channel_start_job(&worker, 0));
    assert_false(channel_start_job(&worker, 0));
    assert_int_equal(channel_take_back(&broker, 0, 3), 1);
    assert_false(channel_start_job(&worker, 1));
    assert_false(channel_start_job(&worker, 2));
    assert_true(channel_start_job(&worker, 3));
    assert_int_equal(channel_first_unstarted(&broker, 3, 5), 4);
    assert_false(broker.broken || worker.broken);
}

static void after_trampling_any_job_may_have_started(void **state)
{
    (void)state;
    for (int fill = 0; fill < 256; fill++) {
        broker.broken = worker.broken = false;
        memset(worker.shared, fill, 4096);
        assert_false(channel_start_job(&worker, 0));
        assert_int_equal(channel_take_back(&broker, 0, 9), 9);
        assert_true(broker.broken && worker.broken);
    }
}

static void a_frame_shows_any_flipped_bit(void **state)
{
    (void)state;
    struct frame frame = {.size = 5, .number = 7, .cost = 100}, read;
    struct buffer inbox = {0};
    frame_seal(&frame, "+OK\r\n");
    buffer_append(&inbox, &frame, sizeof frame);
    assert_int_equal(frame_peek(&inbox, 5, &read), RESP_PARTIAL);
    buffer_append(&inbox, "+OK\r\n", 5);
    assert_int_equal(frame_peek(&inbox, 5, &read), RESP_COMPLETE);
    for (size_t bit = 0; bit < 8 * buffer_size(&inbox); bit++) {
        unsigned char *byte = (unsigned char *)inbox.data + bit / 8;
        *byte ^= 1 << bit % 8;
        assert_int_equal(frame_peek(&inbox, 5, &read), RESP_INVALID);
        *byte ^= 1 << bit % 8;
    }
    buffer_free(&inbox);
}

static void last_words_arrive_though_mail_was_left_unread(void **state)
{
    (void)state;
    int pair[2];
    struct message_received received;
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair);
    assert_int_equal(message_receive(pair[0], &received, NULL), MESSAGE_NONE);
    assert_true(message_send(pair[0], (struct message){.type = MESSAGE_BELL}, NULL, NULL));
    assert_true(message_send(pair[1], (struct message){.type = MESSAGE_FAILED}, "why", NULL));
    assert_int_equal(send(pair[1], "noise", 5, 0), 5);
    close(pair[1]);
    assert_int_equal(message_receive(pair[0], &received, NULL), MESSAGE_OK);
    assert_string_equal(received.text, "why");
    assert_int_equal(message_receive(pair[0], &received, NULL), MESSAGE_GARBAGE);
    assert_int_equal(message_receive(pair[0], &received, NULL), MESSAGE_CLOSED);
    close(pair[0]);
}

#define WITH_CHANNEL(test) cmocka_unit_test_setup_teardown(test, open_channel, close_channel)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CHANNEL(bytes_pass_in_order_around_the_ring),
        WITH_CHANNEL(rewound_rings_start_over_on_both_sides),
        WITH_CHANNEL(a_sleeper_is_rung_once_and_misses_nothing),
        WITH_CHANNEL(a_job_starts_or_is_taken_back_but_never_both),
        WITH_CHANNEL(after_trampling_any_job_may_have_started),
        cmocka_unit_test(a_frame_shows_any_flipped_bit),
        cmocka_unit_test(last_words_arrive_though_mail_was_left_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
