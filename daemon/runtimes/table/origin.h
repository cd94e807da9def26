/* Where a table's bytes come from: a file, or a program that writes them. A gzipped file goes
 * through brood-gunzip in the same way. */
#pragma once

#include "conf/conf.h"
#include "daemon/util/log.h"

#include <sys/stat.h>

struct origin {
    int stream;         /* to read from */
    int file;           /* -1 for a command */
    struct stat status; /* of the file, when it was opened */
    const char *program;
    pid_t pid;  /* of the program; 0 when there is none, or it has been reaped */
    int errors; /* its standard error */
    char fault[LOG_LINE_MAX / 2];
};

/* Each of these that is false has set `fault`. Call origin_close whatever the first returns. */
bool origin_open(struct origin *origin, const struct conf_table *conf);

/* At the end of the stream: whether the program has succeeded. */
bool origin_finish(struct origin *origin);

/* Whether the file is as it was when it was opened. */
bool origin_is_unchanged(struct origin *origin);

void origin_close(struct origin *origin);

/* How many of the file's bytes have been read. */
uint64_t origin_position(const struct origin *origin);

/* Whether the file's name has this extension, before any ".gz". */
bool origin_has_extension(const struct conf_table *conf, const char *extension);
