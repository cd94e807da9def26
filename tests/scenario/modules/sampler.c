/* Uses every part of the public header, rightly and wrongly. */
#include <brood/module.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *greeting, *failing;
static pid_t frozen_in, started_in;

/* Each argument is one call: its first letter says which, and the rest is the value. */
static void reply_as_told(brood_job *job, void *context)
{
    (void)context;
    for (size_t i = 0; i < brood_argc(job); i++) {
        brood_str word = brood_arg(job, i);
        const char *value = word.ptr + 1;
        switch (word.ptr[0]) {
        case 's':
            brood_reply_string(job, value, word.len - 1);
            break;
        case 't':
            brood_reply_text(job, *value ? value : NULL);
            break;
        case '+':
            brood_reply_status(job, value);
            break;
        case 'i':
            brood_reply_int(job, strtoll(value, NULL, 10));
            break;
        case 'd':
            brood_reply_double(job, strtod(value, NULL));
            break;
        case 'b':
            brood_reply_bool(job, *value == '1');
            break;
        case 'a':
            brood_reply_array(job, strtoull(value, NULL, 10));
            break;
        case 'm':
            brood_reply_map(job, strtoull(value, NULL, 10));
            break;
        case 'e':
            brood_reply_error(job, "%s", value);
            break;
        default:
            brood_reply_null(job);
        }
    }
}

static void describe(brood_job *job, void *context)
{
    (void)context;
    brood_log(BROOD_WARNING, "one\nline of %d", 2);
    brood_reply_array(job, 4);
    brood_reply_text(job, greeting);
    brood_reply_int(job, frozen_in);
    brood_reply_int(job, started_in);
    brood_reply_text(job, brood_arg(job, brood_argc(job)).ptr);
}

/* TABLE KEY COLUMN */
static void cell(brood_job *job, void *context)
{
    (void)context;
    const brood_table *table = brood_table_named(brood_arg(job, 0).ptr);
    const char *error = "no such table";
    brood_str key = brood_arg(job, 1);
    const brood_row *row = table ? brood_row_find(table, key.ptr, key.len, &error) : NULL;
    if (error) {
        brood_reply_error(job, "%s", error);
        return;
    }
    ptrdiff_t column = brood_column_named(table, brood_arg(job, 2).ptr);
    brood_reply_text(job, brood_cell(table, row, (size_t)column).ptr);
}

/* TABLE KEY CAPACITY: the count, and the last cell of each row that there was room for */
static void rows_of_key(brood_job *job, void *context)
{
    (void)context;
    const brood_table *table = brood_table_named(brood_arg(job, 0).ptr);
    const brood_row *rows[4] = {0};
    const char *error;
    brood_str key = brood_arg(job, 1);
    size_t capacity = strtoul(brood_arg(job, 2).ptr, NULL, 10);
    size_t count =
        brood_rows_find(table, key.ptr, key.len, capacity ? rows : NULL, capacity, &error);
    if (error) {
        brood_reply_error(job, "%s", error);
        return;
    }
    brood_reply_array(job, 5);
    brood_reply_int(job, (int64_t)count);
    for (size_t i = 0; i < 4; i++)
        brood_reply_text(job, brood_cell(table, rows[i], brood_column_count(table) - 1).ptr);
}

/* TABLE: its rows, as maps */
static void dump(brood_job *job, void *context)
{
    (void)context;
    const brood_table *table = brood_table_named(brood_arg(job, 0).ptr);
    size_t count = 0;
    for (const brood_row *row = NULL; (row = brood_row_next(table, row));)
        count++;
    brood_reply_array(job, count);
    for (const brood_row *row = NULL; (row = brood_row_next(table, row));) {
        brood_reply_map(job, brood_column_count(table));
        for (size_t column = 0; column < brood_column_count(table); column++) {
            brood_reply_text(job, brood_column_name(table, column).ptr);
            brood_reply_text(job, brood_cell(table, row, column).ptr);
        }
    }
}

static __attribute__((noinline)) void store_through(volatile int *pointer)
{
    *pointer = 1;
}

static void crash(brood_job *job, void *nowhere)
{
    store_through(nowhere);
    brood_reply_null(job);
}

static void jump(brood_job *job, void *nowhere)
{
    ((brood_job_fn *)nowhere)(job, NULL);
    brood_reply_null(job);
}

/* Runs until the file that it is given exists. */
static void dawdle(brood_job *job, void *context)
{
    (void)context;
    while (access(brood_arg(job, 0).ptr, F_OK) != 0)
        usleep(1000);
    brood_reply_status(job, "OK");
}

static bool fails_at(const char *moment)
{
    return failing && strcmp(failing, moment) == 0;
}

static int before_freeze(brood_module *module, void *pid)
{
    *(pid_t *)pid = getpid();
    if (fails_at("late"))
        brood_register(module, "late", describe, NULL);
    return fails_at("freeze") ? brood_fail(module, "the first hook says no") : 0;
}

static int on_start(brood_module *module, void *pid)
{
    *(pid_t *)pid = getpid();
    return fails_at("start") ? brood_fail(module, "the second hook says no") : 0;
}

/* Leaves its word in the buffer of a file that it never closes. */
static int on_exit_write(brood_module *module, void *word)
{
    static FILE *file;
    const char *path = brood_setting(module, "farewell");
    if (!file && !(file = fopen(path, "a")))
        return brood_fail(module, "cannot open %s", path);
    fputs(word, file);
    return fails_at("exit") ? 3 : 0;
}

int brood_module_build(brood_module *module)
{
    greeting = brood_setting(module, "Greeting");
    failing = brood_setting(module, "fail");
    brood_progress(module, 1, 2);
    if (fails_at("build"))
        return brood_fail(module, "it is out of %s", "luck");
    if (fails_at("silently"))
        return 7;
    if (fails_at("crash"))
        abort();
    if (fails_at("twice"))
        brood_register(module, "REPLY", reply_as_told, NULL);
    brood_register(module, "reply", reply_as_told, NULL);
    brood_register(module, "describe", describe, NULL);
    brood_register(module, "cell", cell, NULL);
    brood_register(module, "rows_of_key", rows_of_key, NULL);
    brood_register(module, "dump", dump, NULL);
    brood_register(module, "crash", crash, NULL);
    brood_register(module, "jump", jump, (void *)16);
    brood_register(module, "dawdle", dawdle, NULL);
    brood_before_freeze(module, before_freeze, &frozen_in);
    brood_on_worker_start(module, on_start, &started_in);
    if (brood_setting(module, "farewell")) {
        brood_on_worker_exit(module, on_exit_write, "first;");
        brood_on_worker_exit(module, on_exit_write, "second;");
    }
    return 0;
}
