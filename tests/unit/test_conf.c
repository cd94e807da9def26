#include "conf/conf.h"
#include "conf/cpus.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

/* Four lines that make a file complete. What follows them is in the pool. */
#define BASE "[program:p]\ncommand = true\n[pool:main]\nlisten = main.sock\n"

static struct conf *conf;

static void parse(const char *text)
{
    conf_free(conf);
    conf = conf_parse("/nowhere/b.ini", text, strlen(text));
}

static void parse_good(const char *text)
{
    parse(text);
    if (conf->errors)
        fail_msg("%s", conf->errors[0]);
}

/* The items of a list, each followed by "|". */
static const char *joined(char *const *list)
{
    static char text[1024];
    char *end = text;
    for (*end = 0; list && *list; list++)
        end = stpcpy(stpcpy(end, *list), "|");
    return text;
}

static void test_defaults(void **state)
{
    (void)state;
    parse_good(BASE);
    assert_null(conf->control);
    assert_true(conf->heap == CONF_HEAP_HARDENED && conf->huge_pages);
    assert_true(conf->reload == CONF_RELOAD_OVERLAP);
    assert_true(conf->build_timeout == 3600 && conf->stop_timeout == 60);
    assert_true(conf->max_request == 128 << 20 && conf->max_reply == 128 << 20);
    assert_true(conf->max_client_buffer == 1 << 30 && conf->max_total_buffer == 4ULL << 30);
    assert_true(conf->max_arguments == 4000000 && conf->max_clients == 20000);
    const struct conf_pool *pool = conf->pools;
    assert_string_equal(pool->listen, "/nowhere/main.sock");
    assert_true(pool->listen_mode == 0660 && !pool->listen_group && !pool->jobs && !pool->sandbox);
    assert_true(pool->rekey == CONF_REKEY_LAZY && pool->max_jobs == 0 && pool->slow_job == 0);
    assert_true(pool->idle_timeout == 60 && pool->timeout == 30 && pool->start_timeout == 300);
    assert_true(pool->max_memory == 1 << 30 && pool->max_queue == 10000);
    assert_true(pool->queue_timeout == 60);
}

static void test_worker_counts(void **state)
{
    (void)state;
    unsigned cpus = cpus_usable(4096);
    assert_in_range(cpus, 1, sysconf(_SC_NPROCESSORS_ONLN));
    const struct {
        const char *text;
        unsigned min, max;
    } cases[] = {
        {BASE, cpus, cpus},
        {BASE "workers = 7", 7, 7},
        {BASE "min_workers = 0", 0, cpus},
        {BASE "min_workers = 4096", 4096, 4096},
        {BASE "max_workers = 9", 1, 9},
        {BASE "max_workers = 9\nmin_workers = 3", 3, 9},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        parse_good(cases[i].text);
        assert_int_equal(conf->pools->min_workers, cases[i].min);
        assert_int_equal(conf->pools->max_workers, cases[i].max);
    }
}

static void test_units(void **state)
{
    (void)state;
    parse_good(BASE "timeout = 250ms\nstart_timeout = 1.5 Min\nslow_job = 2\nqueue_timeout = off\n"
                    "max_memory = 1.5GiB\nlisten_mode = 600\nrekey = OFF\nsandbox = True\n"
                    "max_jobs = unlimited\njobs = GET\n");
    const struct conf_pool *pool = conf->pools;
    assert_true(pool->timeout == 0.25 && pool->start_timeout == 90 && pool->slow_job == 2);
    assert_true(pool->queue_timeout == 0 && pool->max_memory == 3 << 29 && pool->max_jobs == 0);
    assert_true(pool->listen_mode == 0600 && pool->sandbox);
    assert_string_equal(conf_rekey_name(pool->rekey), "opt-out");
}

static void test_files_as_people_type_them(void **state)
{
    (void)state;
    static const char *const SECTIONS[] = {
        "\ufeff[pool:x]\r\nlisten=a.sock\r\nworkers=3\r\n",
        "[pool:x]\rlisten=a.sock\rworkers=3\r",
        "  [ Pool : x ] ; note\n  Listen = ./a.sock\n\t\tWORKERS\t=\t3\t# note\n",
        "# caf\xe9\n[pool:x]\nlisten: \"a.sock\" ; \"note\nworkers = '3' ; caf\xe9\n",
        "[pool:x]\n\u00a0listen\u00a0=\u00a0/nowhere//a.sock\nworkers = 3\u00a0\n",
    };
    for (size_t i = 0; i < sizeof SECTIONS / sizeof *SECTIONS; i++) {
        char text[256];
        snprintf(text, sizeof text, "%s" BASE, SECTIONS[i]);
        parse_good(text);
        assert_string_equal(conf->pools->name, "x");
        assert_string_equal(conf->pools->listen, "/nowhere/a.sock");
        assert_int_equal(conf->pools->max_workers, 3);
    }
}

static void test_values_keep_their_text(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"#", "#"},
        {"; ; semicolon", ";"},
        {"a#b;c", "a#b;c"},
        {"it's ; isn't", "it's"},
        {"\" a ; b \" # c", " a ; b "},
        {"\"a\" and \"b\"", "\"a\" and \"b\""},
        {"C:\\new=$HOME%d", "C:\\new=$HOME%d"},
        {"", ""},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        char text[256];
        snprintf(text, sizeof text, BASE "[lua:l]\nscript = l.lua\nMine = %s", CASES[i][0]);
        parse_good(text);
        assert_int_equal(conf->scripts->setting_count, 1);
        assert_string_equal(conf->scripts->settings->key, "mine");
        assert_string_equal(conf->scripts->settings->value, CASES[i][1]);
        assert_int_equal(conf->scripts->settings->line, 7);
    }
}

static void test_lists_and_commands(void **state)
{
    (void)state;
    parse_good(BASE "jobs = GET, HGET  spell.* ; reads\n"
                    "[table:t]\nfile = f\ncolumns = First Name,\"a, b\" , it's, ; note\n"
                    "range = \"a, b\"\nseparator = ;\n"
                    "[program:q]\ncommand = bin/x -a'b ; c' \"\\\"$d\\n\" e\\ f '' * # note\n"
                    "[program:r]\ncommand = \"tr a-z 'A Z'\"\n");
    assert_string_equal(joined(conf->pools->jobs), "GET|HGET|spell.*|");
    assert_string_equal(joined(conf->tables->columns), "First Name|a, b|it's|");
    assert_string_equal(joined(conf->tables->range), "a|b|");
    assert_int_equal(conf->tables->separator, ';');
    assert_string_equal(joined(conf->programs[1].command),
                        "/nowhere/bin/x|-ab ; c|\"$d\\n|e f||*|");
    assert_string_equal(joined(conf->programs[2].command), "tr|a-z|A Z|");
}

static void test_long_lines(void **state)
{
    (void)state;
    static char text[300000];
    snprintf(text, sizeof text, BASE ";%*sworkers=x\n[lua:l]\nscript=s\nv=a%*s\nw=%*s\nbad\n",
             99999, "", 60000, "b", 70000, "c");
    parse(text);
    assert_int_equal(strlen(conf->scripts->settings->value), 60001);
    assert_string_equal(conf->errors[0], "/nowhere/b.ini:9: the line is longer than 65536 bytes");
    assert_non_null(strstr(conf->errors[1], ":10: expected"));
    assert_null(conf->errors[2]);
}

static void test_each_error_names_line_and_cause(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {BASE "rekeey = lazy", "5: unknown key \"rekeey\" in [pool:main]; did you mean \"rekey\"?"},
        {BASE "heap = system", "5: unknown key \"heap\" in [pool:main]; it belongs in [daemon]"},
        {BASE "rekey = egaer", "5: \"rekey\" must be lazy, eager or opt-out, not \"egaer\"; did"},
        {BASE "LISTEN = b", "5: \"listen\" is set twice in [pool:main]; the first is on line 4"},
        {BASE "[Pool:MAIN]", "5: [pool:MAIN] appears twice; the first is on line 3"},
        {BASE "[tabel:t]\nfile = f", "5: unknown section [tabel:t]; did you mean [table:t]?"},
        {BASE "[pool x]", "5: unknown section [pool x]; did you mean [pool:NAME]?"},
        {BASE "[www]", "5: unknown section [www]; there are [daemon]"},
        {BASE "[pool]", "5: [pool] needs a name"},
        {BASE "[lua:a b]", "5: the name in [lua:a b] may have only"},
        {BASE "[pool:b\nlisten = b", "5: the section's header lacks"},
        {BASE "[daemon] heap = system", "5: text follows the section's header"},
        {BASE "[pool:b]", "5: [pool:b] needs \"listen\""},
        {BASE "[php:p]\nscirpt = p",
         "5: [php:p] needs \"script\"; did you mean \"script\" by \"scirpt\"?"},
        {BASE "[python:p]\nwgsi = a:b", "5: [python:p] needs one of \"script\", \"module\" and "
                                        "\"wsgi\"; did you mean \"wsgi\" by \"wgsi\"?"},
        {BASE "sandbox", "5: expected \"key = value\""},
        {BASE "timeout =", "5: \"timeout\" has no value"},
        {BASE "timeout = \"1s", "5: the value of \"timeout\" has an unclosed quote"},
        {BASE "timeout = 1,5s", "5: \"timeout\" must be a time such as"},
        {BASE "timeout = -1", "5: \"timeout\" must be a time"},
        {BASE "workers = 0", "5: \"workers\" must be at least 1"},
        {BASE "workers = 18446744073709551617", "5: \"workers\" must be at most 4096"},
        {BASE "max_queue = 10,000", "5: \"max_queue\" must be a whole number"},
        {BASE "max_memory = 512", "5: \"max_memory\" must be at least 1M"},
        {BASE "listen_mode = 0668", "5: \"listen_mode\" must be an octal mode"},
        {BASE "listen_group = \xe9", "5: this line is not UTF-8"},
        {BASE "workers = 2\nmax_workers = 3", "6: [pool:main] has both \"workers\" and \"max_"},
        {BASE "min_workers = 4\nmax_workers = 3", "6: \"min_workers\" (4) is above"},
        {BASE "[daemon]\nmax_reply = 2G", "6: \"max_reply\" must be at most 1G"},
        {BASE "[daemon]\nmax_reply = 1K\nmax_client_buffer = 1M", "7: \"max_client_buffer\" is be"},
        {BASE "[pool:b]\nlisten = x/../main.sock", "6: /nowhere/x/../main.sock is already the s"},
        {BASE "[daemon]\ncontrol = /proc/self/root/nowhere/main.sock", "4: /nowhere/main.sock is"},
        {BASE "[pool:b]\nlisten = 127.0.0.1:9000", "6: \"listen\" must be the path of a Unix"},
        {BASE "[table:t]\nfile = f", "5: [table:t] needs \"key\" or \"range\""},
        {BASE "[table:t]\nfile = f\nkey = a\nrange = a, b", "8: [table:t] has both"},
        {BASE "[table:t]\nfile = f\nrange = a, b, c", "7: \"range\" takes two columns"},
        {BASE "[table:t]\nfile = f\nkey = a\ncolumns = a,,b", "8: item 2 of \"columns\" is empty"},
        {BASE "[table:t]\nfile = f\nkey = a\nseparator = ;;", "8: \"separator\" must be one"},
        {BASE "[table:t]\nfile = f\nkey = a\nencoding = x//IGNORE", "8: \"encoding\" must be a"},
        {BASE "[program:q]\ncommand = a 'b", "6: the value of \"command\" has an unclosed quote"},
        {"a = b\n" BASE, "1: \"a\" comes before the first [section]"},
        {"[pool:a]\nlisten = a", "1: there is no source of jobs"},
        {"[lua:a]\nscript = a", "1: there is no pool"},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        parse(CASES[i][0]);
        const char *errors = joined(conf->errors), *start = errors + strlen("/nowhere/b.ini:");
        if (!conf->errors || conf->errors[1] ||
            strncmp(start, CASES[i][1], strlen(CASES[i][1])) != 0)
            fail_msg("expected %s\ngot %s", CASES[i][1], errors);
    }
}

static void test_socket_path_limit(void **state)
{
    (void)state;
    char text[256];
    snprintf(text, sizeof text, BASE "[daemon]\ncontrol = /%0106d", 0);
    parse_good(text);
    snprintf(text, sizeof text, BASE "[daemon]\ncontrol = /%0107d", 0);
    parse(text);
    assert_non_null(strstr(joined(conf->errors), "too long: 108 bytes, and Linux allows 107"));
}

static void test_errors_come_in_file_order_and_leave_control(void **state)
{
    (void)state;
    parse(BASE "workers = x\noops\n[lua:l]\nscript = l\n[daemon]\ncontrol = c\nheap = y\n");
    conf_check_files(conf);
    assert_string_equal(conf->control, "/nowhere/c");
    static const char *const LINES[] = {":5: ", ":6: ", ":8: cannot read /nowhere/l: No", ":11: "};
    for (size_t i = 0; i < 4; i++)
        assert_non_null(strstr(conf->errors[i], LINES[i]));
    assert_null(conf->errors[4]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_worker_counts),
        cmocka_unit_test(test_units),
        cmocka_unit_test(test_files_as_people_type_them),
        cmocka_unit_test(test_values_keep_their_text),
        cmocka_unit_test(test_lists_and_commands),
        cmocka_unit_test(test_long_lines),
        cmocka_unit_test(test_each_error_names_line_and_cause),
        cmocka_unit_test(test_socket_path_limit),
        cmocka_unit_test(test_errors_come_in_file_order_and_leave_control),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    conf_free(conf);
    return failures;
}
