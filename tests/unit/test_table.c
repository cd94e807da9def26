/* Files in, rows or a message out. */
#include "tests/unit/table_fixture.h"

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
        "\ufeff{\"id\": \"007\", \"name\": \"Ann\"}\r\n\r\n {\"ID\":\"8\",\"name\":\"B\\u006f\"} ",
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
        {"key = k", "k,v,\n1,a,b\n", ":2: the row has 3 cells"},
        {"key = k", "k\tv\n1\t\"a\n2\tb\"\n", ":2: quotes enclose a tab"},
        {"key = k", "k\tv\tw\n1\t\"\t\"\n", ":2: quotes enclose a tab"},
        {"key = nmae", "Title\nid;name\n1;2\n",
         ":2: no column \"nmae\" (did you mean \"name\"?); found \"id\", \"name\""},
        {"key = k", "k,v, V\n", ":1: columns 2 and 3 are both named \"V\""},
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
        {"key = k", "{\"k\":1,\"K\":2}", ":1: two fields are both named \"K\""},
        {"key = k", "{\"k\":01}", ":1: bad JSON at byte 6"},
        {"key = k", "{\"k\":NaN}", ":1: bad JSON at byte 6"},
        {"key = k", "{\"k\":1,\"v\":[1,]}", ":1: bad JSON at byte 12"},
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_files_as_people_save_them),
        cmocka_unit_test(test_files_without_a_header),
        cmocka_unit_test(test_cells_keep_their_text),
        cmocka_unit_test(test_no_row_or_cell_is_lost),
        cmocka_unit_test(test_faults_name_line_and_cause),
        cmocka_unit_test(test_utf16_needs_its_encoding_named),
        cmocka_unit_test(test_rows_across_reads),
        cmocka_unit_test(test_rows_of_every_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
