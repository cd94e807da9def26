/* Loads a table from bytes in memory, for unit tests and the fuzzer. */
#pragma once

#include "daemon/runtimes/table/load.h"
#include "daemon/runtimes/table/lookup.h"
#include "daemon/runtimes/table/render.h"

#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* The latest load, which lasts until the next. */
static struct {
    struct conf *conf;
    struct table *table;
    char fault[LOG_LINE_MAX];
} fixture;

/* `settings` are the lines of a [table:] section, except for its file. */
static inline const struct table *fixture_load(const char *settings, struct resp_string bytes)
{
    if (fixture.table)
        load_free(fixture.table);
    conf_free(fixture.conf);

    int file = memfd_create("table", 0);
    ssize_t written = write(file, bytes.bytes, bytes.size);
    assert(written == (ssize_t)bytes.size);
    struct buffer ini = {0};
    buffer_printf(&ini, "[pool:p]\nlisten = /s\n[table:t]\nfile = /proc/self/fd/%d\n%s", file,
                  settings);
    fixture.conf = conf_parse("/test.ini", ini.data, ini.end);
    assert(!fixture.conf->errors);
    fixture.table = load_table(fixture.conf->tables, fixture.fault);
    buffer_free(&ini);
    close(file);
    return fixture.table;
}
