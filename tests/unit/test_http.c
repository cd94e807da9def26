#include "daemon/broker/front/http_parser.h"
#include "ipc/buffer.h"
#include "ipc/http_frame.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

static struct http_fault take(void *notes, const char *bytes, size_t size)
{
    buffer_append(notes, bytes, size);
    return (struct http_fault){0};
}

/* Notes each request's target, body and a |, and then the status of a fault. */
static void read_in_two(const char *text, size_t cut, struct buffer *notes)
{
    struct http_parser parser = {0};
    size_t size = strlen(text), complete = 0;
    for (size_t done = 0, arrived = cut, used; done < size && !parser.fault.status; done += used) {
        struct resp_string input = {text + done, arrived - done};
        struct http_head head;
        bool is_head = parser.state == HTTP_PARSER_HEAD;
        enum http_progress progress =
            is_head ? http_parser_read_head(&parser, input, &used, &head)
                    : http_parser_read_body(&parser, input, &used, take, notes);
        if (progress == HTTP_NEEDS_MORE && arrived == size)
            break;
        if (progress == HTTP_NEEDS_MORE)
            arrived = size;
        if (progress == HTTP_COMPLETE && is_head)
            buffer_append(notes, head.target.bytes, head.target.size);
        if (progress == HTTP_COMPLETE && parser.state == HTTP_PARSER_HEAD) {
            buffer_printf(notes, "|");
            complete = buffer_size(notes);
        }
    }
    buffer_truncate(notes, complete);
    buffer_printf(notes, "%u", parser.fault.status);
}

static void requests_read_the_same_wherever_they_are_cut(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\r\n\r\nGET /a HTTP/1.0\r\n\r\nGET http://b/c?d HTTP/1.1\r\nHost: e\r\n\r\n",
         "/a|/c?d|0"},
        {POST "Content-Length: 4\r\n\r\n\r\n\n \r\nGET /a HTTP/1.0\r\n\r\n", "/\r\n\n |/a|0"},
        {CHUNKED "1;a=b\r\n\r\r\n2\r\n\n \r\n0\r\nA: b\r\n\r\nGET /a", "/\r\n |0"},
        {CHUNKED "0\r\n\r\n" CHUNKED "1\r\na\n0\r\n\r\n", "/|400"},
        {CHUNKED "1;a\nb\r\nc\r\n0\r\n\r\n", "400"},
        {CHUNKED "0\r\nA: b\r\n c\r\n\r\n", "400"},
        {CHUNKED "0\r\nContent-Length: 1\r\n\r\n", "400"},
        {POST "A: b\rContent-Length: 1\r\n\r\n", "400"},
        {POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "400"},
        {"\r\rGET / HTTP/1.0\r\n\r\n", "400"},
        {"GET / HTTP/2.0\r\n\r\n", "505"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (size_t cut = 1; cut <= strlen(cases[i][0]); cut++) {
            struct buffer notes = {0};
            read_in_two(cases[i][0], cut, &notes);
            assert_string_equal(notes.data, cases[i][1]);
            buffer_free(&notes);
        }
}

/* The frame lacks the last `missing` bytes. */
static bool is_accepted(uint16_t status, const char *text, size_t missing)
{
    struct http_frame_response head = {.status = status, .text_size = (uint32_t)strlen(text)};
    char frame[256];
    char *end = stpcpy(mempcpy(frame, &head, sizeof head), text);
    return http_frame_read_response(frame, (size_t)(end - frame) - missing, &head);
}

static void a_worker_cannot_frame_its_response(void **state)
{
    (void)state;
    assert_true(is_accepted(200, "\r\n", 0));
    assert_true(is_accepted(599, "Odd \xe9\r\nA: b\tc\r\nX-Date: \r\n", 0));
    assert_false(is_accepted(101, "OK\r\n", 0));
    assert_false(is_accepted(600, "OK\r\n", 0));
    assert_false(is_accepted(200, "OK\r\n", 1));
    assert_false(is_accepted(200, "OK\r\n", 5));
    static const char *const bad[] = {
        "",
        "OK",
        "OK\r",
        "OK\nA: b\r\n",
        "OK\r\n\r\n",
        "OK\r\nA\r\n",
        "OK\r\nA: b\rc\r\n",
        "OK\r\nA: b\r\n c: d\r\n",
        "OK\r\ncontent-length: 1\r\n",
        "OK\r\nContent-Length : 1\r\n",
        "OK\r\nTransfer-Encoding: chunked\r\n",
        "OK\r\nConnection: close\r\n",
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(is_accepted(200, bad[i], 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_read_the_same_wherever_they_are_cut),
        cmocka_unit_test(a_worker_cannot_frame_its_response),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
