/* The JSON reader and writer, against Jansson. */
#include "daemon/util/json_text.h"

#include <jansson.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

enum { FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL };

static size_t draw(size_t count)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (size_t)((state >> 32) * count >> 32);
}

static void assert_same(struct resp_string text, const json_t *string)
{
    assert_int_equal(text.size, json_string_length(string));
    assert_memory_equal(text.bytes, json_string_value(string), text.size);
}

/* Decodes in place, in a block of the exact size. Returns whether the text is JSON. */
static bool read_like_jansson(const char *text, size_t size)
{
    char *copy = buffer_must(calloc(1, size + 1));
    memcpy(copy, text, size);
    struct json_text_reader reader = {.at = copy, .end = copy + size, .room = copy};
    struct resp_string value;
    bool is_json = json_text_read(&reader, &value) && reader.at == reader.end;
    json_error_t error;
    json_t *json = json_loadb(text, size, FLAGS, &error);
    /* Those two are limits of Jansson's. */
    bool is_moot = !json && (json_error_code(&error) == json_error_numeric_overflow ||
                             json_error_code(&error) == json_error_null_byte_in_key);
    if (!is_moot && is_json != !!json)
        fail_msg("%.*s: %s", (int)size, text, is_json ? error.text : reader.fault);
    if (json_is_string(json))
        assert_same(value, json);
    else if (json)
        assert_true(value.size == size && memcmp(value.bytes, text, size) == 0);
    json_decref(json);
    free(copy);
    return is_json;
}

/* Strings together up to `most` of the pieces, which `list` has with a | after each. */
static void read_mixtures(const char *opening, const char *list, const char *closing, size_t most)
{
    enum { TRIES = 40000 };
    struct resp_string pieces[64] = {0};
    size_t count = 0, good = 0;
    for (const char *bar; (bar = strchr(list, '|')); list = bar + 1)
        pieces[count++] = (struct resp_string){list, (size_t)(bar - list)};
    for (size_t i = 0; i < TRIES; i++) {
        struct buffer text = {0};
        buffer_printf(&text, "%s", opening);
        for (size_t left = draw(most + 1); left--;) {
            struct resp_string piece = pieces[draw(count)];
            buffer_append(&text, piece.bytes, piece.size);
        }
        buffer_printf(&text, "%s", closing);
        good += read_like_jansson(text.data, text.end);
        buffer_free(&text);
    }
    assert_in_range(good, TRIES / 10, TRIES - TRIES / 10);
}

static void test_strings(void **state)
{
    (void)state;
    read_mixtures("\"",
                  "a|1234567|fifteen letters|é|€|😀|\x7f|\\n|\\\"|\\\\|\\/|\\b\\f\\r\\t|\\u0000|"
                  "\\u00e9|\\u07FF|\\u0800|\\uffff|\\ud83d\\uDE00|\\udbff\\udfff|\\ud83d|\\ude00|"
                  "\\u12|\\x|\\|\n|\x1f|\xc3|\xa9|\xed\xa0\x80|",
                  "\"", 6);
}

static void test_structures(void **state)
{
    (void)state;
    read_mixtures("[",
                  "[|]|{|}|{\"k\":|\"k\\n\"|\"\\ud800\"|:|,|,| |\r\n|\t|0|12|-|.5|e+3|E|true|false|"
                  "null|nul|NaN|Infinity|[]|{ }|{\"a\" : [1, {}], \"b\":2}|",
                  "]", 5);
}

static void quote_like_jansson(const char *bytes, size_t size)
{
    struct buffer out = {0};
    buffer_append(&out, " ", 1);
    json_t *valid = json_stringn(bytes, size);
    assert_int_equal(json_text_quote(&out, (struct resp_string){bytes, size}), !!valid);
    json_t *json = json_loadb(out.data, out.end, FLAGS, NULL);
    if (valid)
        assert_same((struct resp_string){bytes, size}, json);
    else
        assert_int_equal(out.end, 1);
    json_decref(json);
    json_decref(valid);
    buffer_free(&out);
}

static void test_quoting_each_byte_in_each_place(void **state)
{
    (void)state;
    for (size_t size = 1; size < 35; size++)
        for (size_t at = 0; at < size; at++)
            for (int byte = 0; byte < 256; byte++) {
                char *text = memset(buffer_must(malloc(size)), 'a', size);
                text[at] = (char)byte;
                quote_like_jansson(text, size);
                free(text);
            }
}

static void test_quoting_each_start_of_a_character(void **state)
{
    (void)state;
    for (int first = 0x80; first < 0x100; first++)
        for (int second = 0x7f; second <= 0xc0; second++)
            for (size_t size = 2; size <= 4; size++)
                for (const char *rest = "\x80\x80\xbf\xbf\x80\xc0z\x80"; *rest; rest += 2)
                    quote_like_jansson((char[]){(char)first, (char)second, rest[0], rest[1]}, size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_strings),
        cmocka_unit_test(test_structures),
        cmocka_unit_test(test_quoting_each_byte_in_each_place),
        cmocka_unit_test(test_quoting_each_start_of_a_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
