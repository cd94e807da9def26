/* Finding rows by key and by range. */
#include "tests/unit/table_fixture.h"

#define MALFORMED "not an integer or an IP address"

/* Pairs of a key and what `lookup` gives for it. */
#define EXPECT(table, ...) expect(table, (const char *[]){__VA_ARGS__, NULL})

static void expect(const struct table *table, const char *const *pairs)
{
    for (; *pairs; pairs += 2)
        if (strcmp(lookup(table, pairs[0]), pairs[1]) != 0)
            fail_msg("%s gave %s, not %s", pairs[0], lookup(table, pairs[0]), pairs[1]);
}

static void test_key_formats(void **state)
{
    (void)state;
    EXPECT(load("key = k", "v,k\na,007\nb, Bo \nc,\n"), "007", "a", "7", "none", "Bo", "b",
           " Bo\u00a0", "b", "bo", "none", "", "c");
    EXPECT(load("key = k\nkey_format = nocase", "v,k\na,Stra\u00dfe\nb,\u00c9COLE\nc,\u03c2\n"),
           "STRA\u00dfE", "a", "\u00e9cole", "b", "\u03a3", "c", "ecole", "none", "\xff\xc3",
           "none");
    EXPECT(load("key = k\nkey_format = hex", "v,k\na,00-22-7F\nb,20AC\n"), "00227f", "a",
           "00:22:7F", "a", "0022.7f", "a", "227f", "none", "U+20ac", "b", "0x20AC", "b", "2OAC",
           "not hexadecimal");
    EXPECT(load("key = k", "{\"v\":\"a\",\"k\":1.0}\n{\"k\":1,\"v\":\"b\"}"), "1.0", "a", "1", "b");
    EXPECT(load("key = k", "v,k\n"), "a", "none");
}

static void test_long_folded_key(void **state)
{
    (void)state;
    char file[2048], key[1024];
    snprintf(file, sizeof file, "v,k\na,%0900dX\n", 1);
    snprintf(key, sizeof key, "%0900dx", 1);
    EXPECT(load("key = k\nkey_format = nocase", file), key, "a");
}

static void test_an_address_has_three_spellings(void **state)
{
    (void)state;
    static const char *const FILES[] = {
        "v,a,b\nten,10.0.0.0,10.255.255.255\nzero,0.0.0.0,0.0.0.9\n",
        "v,a,b\nten,010.000.000.000,010.255.255.255\nzero,000.000.000.000,000.000.000.009\n",
        "v,a,b\nten,167772160,184549375\nzero,0,9\n",
        "v,a,b\nten,::ffff:10.0.0.0,::FFFF:aff:ffff\nzero,0,9\n",
        "v,a,b\nten,167772160,10.255.255.255\nzero,0,9\nsix,2001:db8::,2001:db8::9\n",
        ("v,a,b\nzero,281470681743360,281470681743369\nten,281470849515520,281470866292735\n"
         "six,42540766411282592856903984951653826560,42540766411282592856903984951653826569\n"),
    };
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++)
        EXPECT(load("range = a, b", FILES[i]), "10.1.2.3", "ten", "167838211", "ten",
               "::ffff:10.1.2.3", "ten", "10.255.255.255", "ten", "11.0.0.0", "none", "0.0.0.1",
               "zero", "::1", "none", "-1", "none", "2001:db8::9", i >= 4 ? "six" : "none",
               "10.1.2", MALFORMED, "10.1.2.256", MALFORMED, "010.001.002.099", "ten",
               "::ffff:010.0.00.000", "ten", "0012.1.2.3", MALFORMED, "010..2.3", MALFORMED, "",
               MALFORMED);
}

static void test_integers_written_as_floats(void **state)
{
    (void)state;
    EXPECT(load("range = a, b", "v,a,b\nlow,-20.0,9.00\nhigh,1.200E+03,1.2340e3\n"), "-21", "none",
           "-20", "low", "9", "low", "10", "none", "1199", "none", "1200", "high", "1234.0", "high",
           "1235", "none", "1.000", MALFORMED, "1.5", MALFORMED, "1.", MALFORMED, ".0", MALFORMED,
           "1.2E+03", MALFORMED, "1.2345e3", MALFORMED, "1.0e", MALFORMED, "1.0e-0", MALFORMED,
           "9007199254740992.0", MALFORMED);
}

static void test_ends_of_the_line(void **state)
{
    (void)state;
    EXPECT(load("range = a, b", "v,a,b\nlow,-10,-1\nhigh,0,1000000000000000\n"), "-10", "low",
           "-11", "none", "-0", "high", "+007", "high", "281470681743361", "high",
           "340282366920938463463374607431768211455", "none",
           "340282366920938463463374607431768211456", MALFORMED);
    EXPECT(
        load("range = a", "v,a\nall,::/0\nnet,10.0.0.0/8\none,10.0.0.1\nfew,1.1.1.1 - 1.1.1.3\n"),
        "::", "all", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "all", "9.0.0.0", "all", "10.0.0.0",
        "net", "10.0.0.1", "one", "1.1.1.3", "few");
    EXPECT(load("range = a", "v,a\nwider,1::..2::1\nwide,1::..2::\nmid,1::/65\nlow,1::/66\n"),
           "1::", "low", "1::4000:0:0:0", "mid", "2::", "wide", "2::1", "wider");
    EXPECT(load("range = a", "v,a\nx,-5--3\ny,1..2\n"), "-4", "x", "-2", "none", "2", "y");
    EXPECT(load("range = a\nkey_format = hex", "v,a\nx,0000..007F\ny,A0-FF\nz,01-00-00\n"), "7f",
           "x", "U+00E9", "y", "80", "none", "10000", "z");
    EXPECT(load("range = a, b", "v,a,b\n"), "1", "none");
}

struct drawn {
    int first, last;
};

/* The rows that hold `key`, found the slow way: narrowest first, and then in file order. */
static void check_against_scan(const struct table *table, const struct drawn *drawn, int count,
                               int widest, int key)
{
    char text[16];
    snprintf(text, sizeof text, "%d", key);
    struct buffer found = {0};
    const char *error;
    table_lookup_all(table, text_of(text), &found, &error);
    const struct table_row **rows = (const struct table_row **)found.data;
    size_t seen = 0, size = found.end / sizeof(void *);
    for (int width = 0; width < widest; width++)
        for (int i = 0; i < count; i++)
            if (drawn[i].last - drawn[i].first == width && drawn[i].first <= key &&
                key <= drawn[i].last) {
                assert_true(seen < size);
                assert_int_equal(strtol(table_cell(table, rows[seen++], 0).bytes, NULL, 10), i);
            }
    assert_int_equal(seen, size);
    assert_ptr_equal(table_lookup(table, text_of(text), &error), size ? rows[0] : NULL);
    buffer_free(&found);
}

static void check_random_table(const char *settings, int count, int widest)
{
    enum { SPREAD = 1000 };
    unsigned seed = (unsigned)count;
    struct drawn *drawn = buffer_must(calloc((size_t)count, sizeof *drawn));
    struct buffer file = {0};
    buffer_printf(&file, "v,a,b\n");
    for (int i = 0; i < count; i++) {
        drawn[i].first = rand_r(&seed) % SPREAD - 100;
        drawn[i].last = drawn[i].first + rand_r(&seed) % widest;
        buffer_printf(&file, "%d,%d,%d\n", i, drawn[i].first, drawn[i].last);
    }
    const struct table *table = load(settings, file.data);
    for (int key = -101; key <= SPREAD; key++)
        check_against_scan(table, drawn, count, widest, key);
    buffer_free(&file);
    free(drawn);
}

static void test_random_tables_agree_with_a_scan(void **state)
{
    (void)state;
    for (int count = 1; count < 1000; count *= 3) {
        check_random_table("range = a, b", count, 3);
        check_random_table("range = a, b", count, 40);
        check_random_table("key = a", 3 * count, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_key_formats),
        cmocka_unit_test(test_long_folded_key),
        cmocka_unit_test(test_an_address_has_three_spellings),
        cmocka_unit_test(test_integers_written_as_floats),
        cmocka_unit_test(test_ends_of_the_line),
        cmocka_unit_test(test_random_tables_agree_with_a_scan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
