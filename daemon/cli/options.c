#include "daemon/broker/life/broker.h"
#include "daemon/cli/cli.h"
#include "daemon/cli/time_limit.h"
#include "daemon/util/log.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_CONFIG "/etc/brood/brood.ini"

static int serve(const struct options *options)
{
    return broker_main(options->config, -1);
}

static const struct command {
    const char *name;
    int (*run)(const struct options *options);
    const char *letters; /* of the options that it takes */
    bool takes_words;
    const char *usage, *purpose;
} commands[] = {
    {"serve", serve, "c", false, "[-c FILE]", "Run the daemon in the foreground"},
    {"check", cli_check, "cB", false, "[-c FILE] [--build]",
     "Report every error in the ini file; with --build, also build the dataset"},
    {"call", cli_call, "cspfxJLIRtFSE", true,
     "[-s SOCKET | -c FILE [-p POOL]] [--json | --raw] [-f PATH | -x] JOB [ARG...]\n"
     "  brood call [...] [--json] [--echo] {--lines [--split SEP] | --files} JOB [ARG...]\n"
     "  brood call [-s SOCKET | -c FILE [-p POOL]] --list",
     "Send a job and print its reply, or list the jobs. The socket defaults to $BROOD_SOCKET.\n"
     "      Each line of standard input (--lines), a file (-f) or all of standard input (-x)\n"
     "      fills {} in the arguments, or becomes the last one.\n"
     "      --split fills {1}, {2}... from the fields of a line, --files sends the file that a "
     "line\n"
     "      names, and --echo prints each line before its reply.\n"
     "      --timeout TIME gives up after that long, with status 124"},
    {"run", cli_run, "cp", true, "[-c FILE] [-p POOL] -- COMMAND [ARG...]",
     "Serve until COMMAND ends, which starts with BROOD_SOCKET set"},
    {"try", cli_try, "cpJRY", true,
     "[-c FILE] [-p POOL] [--json | --raw] (JOB [ARG...] | /PATH | --replay REQUEST)",
     "Build and run one job in this process, for a debugger, a sanitizer or a profiler"},
    {"status", cli_status, "csJPW", false,
     "[-c FILE | -s CONTROL] [--json | --prometheus | --watch]",
     "Show generations, tables, pools, jobs and workers"},
    {"health", cli_health, "cst", false, "[-c FILE | -s CONTROL] [--timeout TIME]",
     "Exit with 0 if every pool can serve; otherwise say why, and exit with 1"},
    {"reload", cli_reload, "cs", false, "[-c FILE | -s CONTROL]",
     "Build a new generation, and return when it serves"},
    {"stop", cli_stop, "cs", false, "[-c FILE | -s CONTROL]",
     "Finish the accepted jobs, and return when the daemon has gone"},
};

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static const struct option long_options[] = {
    {"config", required_argument, NULL, 'c'},
    {"socket", required_argument, NULL, 's'},
    {"pool", required_argument, NULL, 'p'},
    {"file", required_argument, NULL, 'f'},
    {"stdin", no_argument, NULL, 'x'},
    {"build", no_argument, NULL, 'B'},
    {"json", no_argument, NULL, 'J'},
    {"prometheus", no_argument, NULL, 'P'},
    {"watch", no_argument, NULL, 'W'},
    {"lines", no_argument, NULL, 'L'},
    {"list", no_argument, NULL, 'I'},
    {"raw", no_argument, NULL, 'R'},
    {"timeout", required_argument, NULL, 't'},
    {"files", no_argument, NULL, 'F'},
    {"split", required_argument, NULL, 'S'},
    {"echo", no_argument, NULL, 'E'},
    {"replay", required_argument, NULL, 'Y'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* Prints the usage of one command, or of all if `only` is NULL, and returns the exit status. */
static int print_usage(FILE *out, const struct command *only)
{
    fputs("Usage:\n", out);
    for (const struct command *command = commands; command < commands + COMMAND_COUNT; command++)
        if (!only || command == only)
            fprintf(out, "  brood %s %s\n      %s\n", command->name, command->usage,
                    command->purpose);
    fprintf(out, "%s\nFILE defaults to $BROOD_CONFIG, or else to " DEFAULT_CONFIG ".\n",
            only ? "" : "  brood --version\n");
    return out == stdout ? 0 : CLI_USAGE;
}

static void apply(struct options *options, int letter)
{
    const char **values[UCHAR_MAX + 1] = {
        ['c'] = &options->config, ['s'] = &options->socket,  ['p'] = &options->pool,
        ['f'] = &options->file,   ['t'] = &options->timeout, ['Y'] = &options->replay,
        ['S'] = &options->split,
    };
    bool *flags[UCHAR_MAX + 1] = {
        ['B'] = &options->build,      ['J'] = &options->json,  ['P'] = &options->prometheus,
        ['W'] = &options->watch,      ['L'] = &options->lines, ['F'] = &options->files,
        ['E'] = &options->echo,       ['I'] = &options->list,  ['R'] = &options->raw,
        ['c'] = &options->has_config,
    };
    if (values[letter])
        *values[letter] = optarg;
    if (flags[letter])
        *flags[letter] = true;
    if (letter == 'x')
        options->file = "-";
    options->lines |= options->files;
}

/* What is wrong with the options taken together, or NULL. */
static const char *find_conflict(const struct command *command, const struct options *options)
{
    if (options->json + options->prometheus + options->watch + options->raw > 1)
        return "choose one form of output";
    if (options->lines + options->list + !!options->file > 1 || (options->lines && options->raw))
        return "those options do not go together";
    if (options->echo && !options->lines)
        return "--echo needs --lines or --files";
    if (options->split && (!*options->split || !options->lines || options->files))
        return "--split needs --lines and a separator, and does not go with --files";
    if (options->socket && (options->has_config || options->pool))
        return "give either a socket or an ini file";
    if (options->timeout && conf_read_duration(options->timeout) < 0)
        return "--timeout takes a time such as 250ms, 30s or 5m, up to 365d";
    bool needs_words = command->takes_words && !options->list && !options->replay;
    if (needs_words && !options->word_count)
        return command->run == cli_run ? "name the command to run" : "name the job to send";
    return !needs_words && options->word_count ? "it takes options only" : NULL;
}

/* A probe must answer even for a daemon that hangs, and knows only the statuses 0 and 1. */
static void limit_time(const struct command *command, const struct options *options)
{
    bool is_probe = command->run == cli_health;
    double seconds = conf_read_duration(options->timeout ?: is_probe ? "5s" : "0");
    if (seconds > 0)
        time_limit_start(seconds, is_probe ? 1 : CLI_TIMED_OUT);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    const char *usual = getenv("BROOD_CONFIG");
    struct options options = {.config = usual && *usual ? usual : DEFAULT_CONFIG};
    optind = 2;
    bool is_given[UCHAR_MAX + 1] = {0};
    /* The + stops at the first word, so that a job's arguments may begin with a dash. */
    for (int letter; (letter = getopt_long(argc, argv, "+c:s:p:f:xh", long_options, NULL)) != -1;) {
        if (letter == 'h')
            return print_usage(stdout, command);
        if (!strchr(command->letters, letter)) {
            if (letter != '?')
                log_print(LOG_ERR, "%s has no such option", command->name);
            return print_usage(stderr, command);
        }
        int value = letter == 'x' ? 'f' : letter;
        if (is_given[value] && strchr("cspf", value)) {
            log_print(LOG_ERR, "%s takes only one -%c%s", command->name, value,
                      value == 'f' ? " or -x" : "");
            return print_usage(stderr, command);
        }
        is_given[value] = true;
        apply(&options, letter);
    }
    options.words = argv + optind;
    options.word_count = (size_t)(argc - optind);
    const char *conflict = find_conflict(command, &options);
    if (!conflict) {
        limit_time(command, &options);
        return command->run(&options);
    }
    log_print(LOG_ERR, "%s: %s", command->name, conflict);
    return print_usage(stderr, command);
}

int cli_main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "--version") == 0)
        return puts("brood " BROOD_VERSION) < 0;
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        return print_usage(stdout, NULL);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(name, commands[i].name) == 0)
            return run_command(&commands[i], argc, argv);
    if (*name)
        log_print(LOG_ERR, "unknown command \"%s\"", name);
    return print_usage(stderr, NULL);
}
