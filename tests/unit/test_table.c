/* Files in, rows or a message out. */
#include "daemon/runtimes/build.h"
#include "tests/unit/table_fixture.h"

#include <fcntl.h>

static const char CLEAN[] = "{\"id\":\"007\",\"name\":\"Ann\"}{\"id\":\"8\",\"name\":\"Bo\"}";

static void test_files_as_people_save_them(void **state)
{
    (void)state;
    static const char *const FILES[] = {
        "id,name\n007,Ann\n8,Bo\n",
        "id;name\n007;Ann\n8;Bo",
        "id\tname\r\n007\tAnn\r\n8\tBo\r\n",
        "id|name\r007|Ann\r8|Bo\r",
        "id,name\r\r\n007,Ann\r\r\n8,Bo\r\r\n\x1a",
        "\ufeff\"id\",\"name\"\n\"007\",\"Ann\"\n\"8\", \"Bo\" \n",
        "\ufeffsep=;\r\nid;name\r\n007;Ann\r\n8;Bo\r\n",
        "\"sep=^\"\nid^name\n007^Ann\n8^Bo\n",
        "Staff; by floor, 2024\n\"As of\n;\n\nid;name\n007;Ann\n8;Bo\n",
        "id\nid,name\n007,Ann\n8,Bo\n",
        "\n\n id ,\u00a0name\t\n\n007,Ann\n,\n \t\n\"\",\"\"\n8,Bo\n\n",
        ",id,,name,,\n,007,,Ann,,\n,8, ,Bo,,,,\n",
        "id,name\n007,Ann\n\ufeffid,name\n8,Bo\n",
        "id\tname\n\"007\"\t\"Ann\"\n8\tBo\n",
        "\ufeff{\"id\": \"007\", \"name\": \"Ann\"}\r\n\r\n {\"id\":\"8\",\"name\":\"B\\u006f\"} ",
    };
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++)
        assert_string_equal(rows_of("key = ID", FILES[i]), CLEAN);
}

static void test_files_without_a_header(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"", "007,Ann\n8,Bo\n"},
        {"", "id\tname\n007\tAnn\n8\tBo\n"},
        {"comment = #", "# a, b\n007;Ann\n\t# \"c\n8;Bo\n"},
        {"separator = space", "007   Ann \n  8 \"Bo\"\n"},
        {"separator = :", "007:Ann\n8:Bo\n"},
        {"inline_comment = //\ntrim = yes", "// x\n007 ; Ann // a;b\n8;\"Bo\" // \"\n"},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        char settings[128];
        snprintf(settings, sizeof settings, "columns = id, name\nkey = id\n%s", CASES[i][0]);
        assert_string_equal(rows_of(settings, CASES[i][1]), CLEAN);
    }
}

static void test_cells_keep_their_text(void **state)
{
    (void)state;
    static const char *const CASES[][3] = {
        {"", "k,v\n1, a \n", "\" a \""},
        {"", "k,v\n1,\n", "\"\""},
        {"", "k,v\n1\n", "\"\""},
        {"", "k,v\n1,5\" nail\n", "\"5\\\" nail\""},
        {"", "k,v\n1,\"Al\" Y\n", "\"\\\"Al\\\" Y\""},
        {"", "k,v\n1,\"a,\"\"b\"\"\r\n\nc \"\n", "\"a,\\\"b\\\"\\r\\n\\nc \""},
        {"", "k,v\n1,\\\x01\t\u00e9\n", "\"\\\\\\u0001\\t\u00e9\""},
        {"comment = #", "k,v\n1,\"a\n#b\"\n", "\"a\\n#b\""},
        {"", "k\tv\n1\t\"open\n", "\"\\\"open\""},
        {"", "k\tv\n1\t\"a\nb\"\n", "\"a\\nb\""},
        {"", "k\tv\n1\t\"a\tb\"\n", "\"a\\tb\""},
        {"quotes = yes", "k\tv\n1\t\"a\n\tb\"\n", "\"a\\n\\tb\""},
        {"quotes = no", "k\tv\n1\t\"a\"\n", "\"\\\"a\\\"\""},
        {"encoding = windows-1252", "k,v\n1,\x80\xe9", "\"\u20ac\u00e9\""},
        {"encoding = windows-1258", "k,v\n1,a", "\"a\""},
        {"", "{\"k\":\"1\",\"v\":0.10}", "0.10"},
        {"", "{\"k\":\"1\",\"v\":-123456789012345678901234567890E+999}",
         "-123456789012345678901234567890E+999"},
        {"", "{\"k\":\"1\",\"v\": [1.0, {\"a\":\"}\"}] }", "[1.0, {\"a\":\"}\"}]"},
        {"", "{\"k\":\"1\",\"v\":null}", "null"},
        {"", "k,v\r1\r", "\"\""},
        {"", "{\"k\":\"1\",\"v\":-Infinity}", "-Infinity"},
        {"", "{\"k\":\"1\",\"v\":[ NaN,{\"\\udc00\" : [Infinity,1e999]},{ },[]]}",
         "[ NaN,{\"\\udc00\" : [Infinity,1e999]},{ },[]]"},
        {"", "{\"k\":\"1\",\"v\":\"\\uDE00\\ud83d\\uD83D\\uDE00\\\\ud83d\\ud7ff\\udbff\"}",
         "\"\ufffd\ufffd\U0001F600\\\\ud83d\ud7ff\ufffd\""},
        {"", "{\"k\":\"1\",\"v\":\"\\u0000\\ud83d\\ude00\"}", "\"\\u0000\U0001F600\""},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        char settings[64], expected[128];
        snprintf(settings, sizeof settings, "key = k\n%s", CASES[i][0]);
        snprintf(expected, sizeof expected, "{\"k\":\"1\",\"v\":%s}", CASES[i][2]);
        assert_string_equal(rows_of(settings, CASES[i][1]), expected);
    }
}

static void test_no_row_or_cell_is_lost(void **state)
{
    (void)state;
    assert_string_equal(rows_of("key = k", "k\tv\n1\t\"a\n2\t\"b\n"),
                        "{\"k\":\"1\",\"v\":\"\\\"a\"}{\"k\":\"2\",\"v\":\"\\\"b\"}");
    assert_string_equal(rows_of("key = k", ",k\n0,a\n"), "{\"column1\":\"0\",\"k\":\"a\"}");
    assert_string_equal(rows_of("key = k", "k\nk\n"), "{\"k\":\"k\"}");
    assert_string_equal(rows_of("key = k\ncomment = #", "k\tv\n\t#1\n"),
                        "{\"k\":\"\",\"v\":\"#1\"}");
    assert_string_equal(rows_of("key = k", "k,\"a\nb\"\n1,2\n"), "{\"k\":\"1\",\"a\\nb\":\"2\"}");
}

static const char *cell_of(const struct table *table, const char *key, const char *name)
{
    const char *error;
    size_t column;
    const struct table_row *row = table_lookup(table, text_of(key), &error);
    assert_non_null(row);
    assert_true(table_find_column(table, text_of(name), &column));
    return table_cell(table, row, column).bytes ?: "nil";
}

static void test_blank_and_repeated_names(void **state)
{
    (void)state;
    static const char *const CASES[][3] = {
        {"key = id", "id,x,id,x\n1,a,2,b\nid,x,id,x\n",
         "{\"id\":\"1\",\"x\":\"a\",\"id_3\":\"2\",\"x_4\":\"b\"}"},
        {"key = x_2_", "x,x,X_2\na,b,c\n", "{\"x\":\"a\",\"x_2_\":\"b\",\"X_2\":\"c\"}"},
        {"key = k\ncolumns = k, k", "1,2\n", "{\"k\":\"1\",\"k_2\":\"2\"}"},
        {"key = k", "k,,,\n1,,,\n2,,b,\n",
         "{\"k\":\"1\",\"column3\":\"\"}{\"k\":\"2\",\"column3\":\"b\"}"},
        {"key = column1", "Trees;;\n;;\n\"\";a;b\nelm;1;2\n",
         "{\"column1\":\"elm\",\"a\":\"1\",\"b\":\"2\"}"},
        {"key = column1", "\ta\n\t1\n", "{\"column1\":\"\",\"a\":\"1\"}"},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
        assert_string_equal(rows_of(CASES[i][0], CASES[i][1]), CASES[i][2]);
    const struct table *table = load("key = N", "n,Ab,N,aB\n1,2,3,4\n");
    assert_string_equal(cell_of(table, "3", "aB"), "4");
    assert_string_equal(cell_of(table, "3", "AB"), "2");
}

static void test_json_names_keep_their_spelling(void **state)
{
    (void)state;
    static const char FILE_TEXT[] = "{\"id\":1,\"p\":2,\"kb\":3}\n{\"ID\":4,\" "
                                    "KB\":5,\"P\":6}\n{\"Id\":7,\"P\":8,\"p\":9,\"\":0}\n";
    assert_string_equal(
        rows_of("key = id", FILE_TEXT),
        "{\"id\":1,\"p\":2,\"kb\":3}{\"ID\":4,\" KB\":5,\"P\":6}{\"Id\":7,\"P\":8,\"p\":9,\"\":0}");
    static const char *const CELLS[][3] = {{"1", "KB", "3"}, {"4", "kb", "5"}, {"7", "kb", "nil"},
                                           {"7", "p", "9"},  {"7", "P", "8"},  {"1", "P", "nil"},
                                           {"4", "p", "nil"}};
    for (size_t i = 0; i < sizeof CELLS / sizeof *CELLS; i++)
        assert_string_equal(cell_of(fixture.table, CELLS[i][0], CELLS[i][1]), CELLS[i][2]);
}

static void test_deep_nesting_is_refused(void **state)
{
    (void)state;
    struct buffer file = {0};
    buffer_printf(&file, "{\"k\":");
    for (int i = 0; i < 100000; i++)
        buffer_printf(&file, "[");
    assert_non_null(strstr(rows_of("key = k", file.data), "nested more than 2048 deep"));
    buffer_free(&file);
}

static void test_faults_name_line_and_cause(void **state)
{
    (void)state;
    static const char *const CASES[][3] = {
        {"key = k", "", ":1: the file is empty"},
        {"key = k", "k,v\n1,\"a\nb\"\n2,\"c\n3,d\n", ":4: an unclosed quote"},
        {"key = k", "k,v\n1,\"a\n2,\"b\"\n", ":2: an unclosed quote"},
        {"key = k", "k,v\n1,\"a\n2,\"b\n", ":2: an unclosed quote"},
        {"key = k", "k,\"v\n1,2\n", ":1: an unclosed quote"},
        {"key = k", "k,v\n1,\"a \"b\" c\"\n", ":2: a quote within a quoted cell"},
        {"key = k", "k,v\r\n\r\n1,a,b\r\n", ":3: the row has 3 cells, but there are only 2"},
        {"key = k", "k,v,\n1,a,b,\n", ":2: the row has 3 cells"},
        {"key = k", "k,v,w\n1,a,b\n2,a", ":3: the file seems cut short: its last row has 2 of 3"},
        {"key = k", "k\tv\r\n1\ta\r\n\"2\"", ":3: the file seems cut short"},
        {"key = k", "k,v,\n1,a,b\n2,a", ":3: the file seems cut short"},
        {"key = column1", "id,v\n1,a\n,b\n", ":1: no column \"column1\""},
        {"key = k", "k\tv\n1\t\"a\n2\tb\"\n", ":2: quotes enclose a tab"},
        {"key = k", "k\tv\tw\n1\t\"\t\"\n", ":2: quotes enclose a tab"},
        {"key = nmae", "Title\nid;name\n1;2\n",
         ":2: no column \"nmae\" (did you mean \"name\"?); found \"id\", \"name\""},
        {"key = k", "k,v\n1,a\n2,\xe9\n", ":3: byte 0xe9 is not UTF-8 text; set \"encoding\""},
        {"key = k", "k,v\n1,\xe2\x82", ":2: byte 0xe2 is not UTF-8"},
        {"key = k", "k,v\n1,\xed\xa0\x80\n", ":2: byte 0xed is not UTF-8"},
        {"key = k", "k,v\n1,\xf4\x90\x80\x80\n", ":2: byte 0xf4 is not UTF-8"},
        {"key = k\nencoding = klingon", "k\n", ": unknown encoding \"klingon\""},
        {"key = k\nmin_rows = 2", "k\n1\n", ": only 1 row, and \"min_rows\" asks for 2"},
        {"key = k\nkey_format = hex", "k\n0g\n", ":2: the key \"0g\" is not hexadecimal"},
        {"key = a\ncolumns = a, b", "1,2;3\n", ":1: both \",\" and \";\" give the first row 2"},
        {"key = a\ncolumns = a, b", "1 2\n", ":1: \"columns\" names 2, but the first row has 1"},
        {"range = a, b", "a,b\n1,2\n5,4\n", ":3: the range 5 to 4 ends before it starts"},
        {"range = a, b", "a,b\n1,-4\n", ":2: the range 1 to -4 ends before it starts"},
        {"range = a, b", "a,b\n1,1.5\n", ":2: \"1.5\" in column \"b\" is not an integer or an IP"},
        {"range = a, b", "a,b\n-1,1\n::1,::2\n", ":3: the range ::1 to ::2 brings negative"},
        {"range = a", "a\n10.0.0.0/8\n0..4294967296\n", ":3: the range 0..4294967296 brings IP"},
        {"range = a", "a\n10.0.0.1/8\n", ":2: \"10.0.0.1/8\" in column \"a\" is not a range"},
        {"key = k", "{\"a\":1}", ":1: no column \"k\"; found \"a\""},
        {"key = k", "{\"k\":1}\n{\"a\":1}", ":2: the row's \"k\" is missing or null"},
        {"key = k", "{\"k\":1,\"k\":2}", ":1: two fields are both named \"k\""},
        {"key = k", "{\"K\":1}\n{\"K\":2,\"k\":3}", ": row 1 spells \"k\" another way"},
        {"key = k", "{\"k\":1,\"K\":2}\n{\"K\":3}", ":2: the row's \"k\" is missing"},
        {"key = k", "{\"k\":\"a\\", ":1: bad JSON at byte 6"},
        {"key = k", "{\"k\":\"\\ud83\"}", ":1: bad JSON at byte 6"},
        {"key = k", "{\"k\":1,\"v\":{\"a\" 1}}", ":1: bad JSON at byte 17"},
        {"key = k", "{\"k\":1,\"v\":[1}}", ":1: bad JSON at byte 14"},
        {"key = k", "{\"k\":01}", ":1: bad JSON at byte 6"},
        {"key = k", "{\"k\":Nan}", ":1: bad JSON at byte 6"},
        {"key = k", "{\"k\":1,\"v\":[1,]}", ":1: bad JSON at byte 15"},
        {"key = k", "{\"k\":1}{\"k\":2}", ":1: bad JSON at byte 8 of the line: text follows"},
        {"key = k", "{\n\"k\": 1\n}", ":1: the line ends within a JSON object"},
        {"key = k", "[{\"k\": 1}]", ":1: a JSON array"},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        const char *fault = rows_of(CASES[i][0], CASES[i][1]);
        if (strncmp(fault, CASES[i][2], strlen(CASES[i][2])) != 0)
            fail_msg("expected %s\ngot %s", CASES[i][2], fault);
    }
}

static void test_utf16_needs_its_encoding_named(void **state)
{
    (void)state;
    static const char FILE_BYTES[] = "k\0\n\0\x31\0";
    struct resp_string file = {FILE_BYTES, sizeof FILE_BYTES - 1};
    assert_null(fixture_load("key = k", file));
    assert_non_null(strstr(fixture.fault, ":1: a NUL byte"));
    assert_string_equal(lookup(fixture_load("key = k\nencoding = UTF-16LE", file), "1"), "1");
}

/* The padding puts each byte of the awkward row, in turn, at the end of a read. */
static void test_rows_across_reads(void **state)
{
    (void)state;
    for (int padding = 65500; padding < 65540; padding++) {
        struct buffer file = {0};
        buffer_printf(&file, "v,k\r\n%*s,0\r\n\"\u20ac\r\n\"\"\",1\r\nz,2\r\n", padding, "");
        assert_string_equal(lookup(load("key = k", file.data), "1"), "\u20ac\r\n\"");
        assert_int_equal(table_summarize(fixture.table).rows, 3);
        buffer_printf(&file, "1,2,3");
        assert_non_null(strstr(rows_of("key = k", file.data), ":6: the row has 3 cells"));
        buffer_free(&file);
    }
}

static void test_rows_of_every_size(void **state)
{
    (void)state;
    static const int SIZES[] = {250, 251, 252, 253, 254, 65531, 65532, 65533, 65534, 5000000, 1};
    struct buffer file = {0};
    buffer_printf(&file, "v,k\n");
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++)
        buffer_printf(&file, "\"%*s\",%c\n", SIZES[i], "\n", (char)('a' + i));
    const struct table *table = load("key = k", file.data);
    const struct table_row *row = NULL;
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++) {
        row = table_next_row(table, row);
        assert_int_equal(table_cell(table, row, 0).size, SIZES[i]);
        assert_int_equal(strlen(lookup(table, (char[]){(char)('a' + i), 0})), SIZES[i]);
    }
    assert_null(table_next_row(table, row));
    buffer_free(&file);
}

static void append_a_bad_row(const char *step, double fraction)
{
    (void)step, (void)fraction;
    int file = open(fixture.conf->tables->file, O_WRONLY | O_APPEND);
    assert_true(dprintf(file, "2,b,c\n") > 0);
    close(file);
    build_report_to(NULL);
}

static void test_a_write_during_the_load_is_named_as_the_cause(void **state)
{
    (void)state;
    build_report_to(append_a_bad_row);
    assert_non_null(
        strstr(rows_of("key = k", "k,v\n1,a\n"), ": the file changed while it was read"));
}

static void test_a_file_may_be_replaced_but_not_overwritten(void **state)
{
    (void)state;
    char path[] = "/tmp/brood-test-XXXXXX";
    int file = mkstemp(path);
    assert_true(dprintf(file, "k\n1\n") > 0);
    assert_int_equal(futimens(file, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}), 0);
    struct conf_table conf = {.file = path, .encoding = "UTF-8"};
    struct input input;
    assert_true(input_open(&input, &conf));
    assert_int_equal(unlink(path), 0);
    assert_true(input_check_unchanged(&input));
    assert_int_equal(pwrite(file, "2", 1, 2), 1);
    assert_false(input_check_unchanged(&input));
    input_close(&input);
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_files_as_people_save_them),
        cmocka_unit_test(test_files_without_a_header),
        cmocka_unit_test(test_cells_keep_their_text),
        cmocka_unit_test(test_no_row_or_cell_is_lost),
        cmocka_unit_test(test_blank_and_repeated_names),
        cmocka_unit_test(test_json_names_keep_their_spelling),
        cmocka_unit_test(test_deep_nesting_is_refused),
        cmocka_unit_test(test_faults_name_line_and_cause),
        cmocka_unit_test(test_utf16_needs_its_encoding_named),
        cmocka_unit_test(test_rows_across_reads),
        cmocka_unit_test(test_rows_of_every_size),
        cmocka_unit_test(test_a_write_during_the_load_is_named_as_the_cause),
        cmocka_unit_test(test_a_file_may_be_replaced_but_not_overwritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
