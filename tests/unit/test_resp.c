#include "ipc/resp_reply.h"
#include "ipc/resp_write.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static const struct resp_limits limits = {.max_request = 64, .max_arguments = 3};

static enum resp_result measure(const char *request)
{
    return resp_measure(&(struct resp_progress){0}, request, strlen(request), &limits);
}

/* `expected` has a | after each word. */
static void assert_words(const char *request, const char *expected)
{
    size_t size = strlen(request);
    struct resp_progress progress = {0};
    for (size_t arrived = 0; arrived < size; arrived++)
        assert_int_equal(resp_measure(&progress, request, arrived, &limits), RESP_PARTIAL);
    assert_int_equal(resp_measure(&progress, request, size, &limits), RESP_COMPLETE);
    assert_int_equal(progress.size, size);

    char *copy = strdup(request);
    struct resp_words words = {0};
    struct buffer joined = {0};
    resp_split(copy, size, &words);
    for (size_t i = 0; i < words.count; i++) {
        assert_int_equal(strlen(words.words[i].bytes), words.words[i].size);
        buffer_printf(&joined, "%s|", words.words[i].bytes);
    }
    assert_string_equal(joined.data ?: "", expected);
    assert_int_equal(resp_name(request, size).size, strcspn(expected, "|"));
    assert_int_equal(!resp_name(request, size).bytes, !words.count);
    buffer_free(&joined);
    free(words.words);
    free(copy);
}

static void requests_split_into_words(void **state)
{
    (void)state;
    assert_words("*2\r\n$3\r\nGET\r\n$4\r\na\r\nb\r\n", "GET|a\r\nb|");
    assert_words("*1\r\n$0\r\n\r\n", "|");
    assert_words("*0\r\n", "");
    assert_words(" \t\r\n", "");
    assert_words("get  a\tb\n", "get|a|b|");
    assert_words("'a b' \"\\x41\\t\\\"\\xg\" 'it\\'s\\n' \"\"\r\n", "a b|A\t\"xg|it's\\n||");
}

static void bad_requests_are_refused_at_once(void **state)
{
    (void)state;
    static const char *const bad[] = {
        "*\r",
        "*-1",
        "*1\n",
        "*1\rx",
        "*5\r\n",
        "*1\r\n+",
        "*1\r\n$60\r\n",
        "*1\r\n$1\r\nab\r",
        "a b c d e\n",
        "\"a\"b\n",
        "'a\n",
        "\"a\\\n",
        "*1\r\n$1111111111111111111",
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(measure(bad[i]), RESP_INVALID);
    assert_int_equal(measure("*4\r\n$50\r\n"), RESP_PARTIAL);
}

static void assert_written(struct buffer *out, const char *expected)
{
    struct resp_progress progress = {0};
    size_t size = strlen(expected);
    assert_int_equal(buffer_size(out), size);
    assert_memory_equal(out->data, expected, size);
    for (size_t arrived = 0; arrived < size; arrived++)
        assert_int_equal(resp_measure_reply(&progress, expected, arrived), RESP_PARTIAL);
    assert_int_equal(resp_measure_reply(&progress, expected, size), RESP_COMPLETE);
    assert_int_equal(progress.size, size);
    buffer_free(out);
}

static void write_one_of_each(struct resp_writer *writer)
{
    resp_write_map(writer, 3);
    resp_write_int(writer, INT64_MIN);
    resp_write_null(writer);
    resp_write_double(writer, 0.1);
    resp_write_bool(writer, true);
    resp_write_array(writer, 0);
    resp_write_error(writer, "ERR %s", "a\r\n+b");
}

static void integers_of_every_length_are_exact(void **state)
{
    (void)state;
    for (uint64_t power = 1; power <= INT64_MAX; power *= 10) {
        for (int64_t value = (int64_t)power - 1; value <= (int64_t)power + 1; value++) {
            struct buffer out = {0};
            char expected[40];
            snprintf(expected, sizeof expected, ":%lld\r\n", (long long)value);
            resp_write_int(&(struct resp_writer){.out = &out}, value);
            assert_written(&out, expected);
        }
    }
}

static void doubles_are_short_and_read_back(void **state)
{
    (void)state;
    static const char *const texts[] = {"0",
                                        "-0",
                                        "100000",
                                        "0.0001",
                                        "1e-05",
                                        "1e+16",
                                        "inf",
                                        "-inf",
                                        "nan",
                                        "5e-324",
                                        "0.30000000000000004",
                                        "9007199254740992",
                                        "-0.00012345678901234567",
                                        "-1.7976931348623157e+308"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        struct buffer out = {0};
        char expected[40];
        snprintf(expected, sizeof expected, ",%s\r\n", texts[i]);
        resp_write_double(&(struct resp_writer){.out = &out, .resp3 = true},
                          strtod(texts[i], NULL));
        assert_written(&out, expected);
    }
}

static void replies_follow_the_protocol_version(void **state)
{
    (void)state;
    struct buffer out = {0};
    write_one_of_each(&(struct resp_writer){.out = &out});
    assert_written(&out, "*6\r\n:-9223372036854775808\r\n$-1\r\n$3\r\n0.1\r\n:1\r\n*0\r\n"
                         "-ERR a  +b\r\n");
    write_one_of_each(&(struct resp_writer){.out = &out, .resp3 = true});
    assert_written(&out, "%3\r\n:-9223372036854775808\r\n_\r\n,0.1\r\n#t\r\n*0\r\n-ERR a  +b\r\n");
}

static void a_writer_stops_at_its_limit(void **state)
{
    (void)state;
    struct buffer out = {0};
    struct resp_writer writer = {.out = &out, .limit = 9};
    resp_write_text(&writer, "abc");
    assert_false(writer.overflowed);
    resp_write_int(&writer, 0);
    assert_true(writer.overflowed);
    assert_written(&out, "$3\r\nabc\r\n");
}

static void malformed_replies_are_invalid(void **state)
{
    (void)state;
    static const char *const bad[] = {"\r\n",   "?\r\n",  "+a\nb\r\n", ":1x\r\n",      ":\r\n",
                                      "_x\r\n", "#x\r\n", "*-2\r\n",   "$1\r\nab\r\n", "%\r\n"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(resp_measure_reply(&(struct resp_progress){0}, bad[i], strlen(bad[i])),
                         RESP_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_split_into_words),
        cmocka_unit_test(bad_requests_are_refused_at_once),
        cmocka_unit_test(integers_of_every_length_are_exact),
        cmocka_unit_test(doubles_are_short_and_read_back),
        cmocka_unit_test(replies_follow_the_protocol_version),
        cmocka_unit_test(a_writer_stops_at_its_limit),
        cmocka_unit_test(malformed_replies_are_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
