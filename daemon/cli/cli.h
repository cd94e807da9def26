/* The brood command. options.c reads the command line, and each command has a function here that
 * returns the exit status: 0, 1 for a failure, or one of these. */
#pragma once

#include "conf/conf.h"

enum { CLI_USAGE = 2, CLI_TIMED_OUT = 124 };

struct options {
    const char *config; /* never NULL */
    bool has_config;    /* it was given */
    const char *socket, *pool, *file, *replay;
    bool build, json, prometheus, watch, lines, list, raw;
    const char *timeout, *split;
    bool files, echo; /* `files` sets `lines` too */
    char **words;     /* what follows the options */
    size_t word_count;
};

int cli_main(int argc, char **argv);

int cli_check(const struct options *options);
int cli_call(const struct options *options);
int cli_run(const struct options *options);
int cli_try(const struct options *options);
int cli_status(const struct options *options);
int cli_health(const struct options *options);
int cli_reload(const struct options *options);
int cli_stop(const struct options *options);

/* Prints the configuration's errors, and returns whether it has any. */
bool cli_report_errors(const struct conf *conf);

/* The pool of that name, or else the first that speaks RESP, or else the first. NULL after saying
 * why. */
const struct conf_pool *cli_choose_pool(const struct conf *conf, const char *name);

/* The socket of the pool that the options name, or of the first. NULL after saying why. */
char *cli_pool_socket(const struct options *options, bool must_speak_resp);
