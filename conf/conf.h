/* The ini file as a checked struct, with defaults filled in.
 *
 * Paths are absolute. Durations are seconds and sizes are bytes. Lists end with NULL. A struct conf
 * owns everything that it points to. */
#pragma once

#include "conf/networks.h"
#include "conf/runtimes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum conf_heap { CONF_HEAP_HARDENED, CONF_HEAP_SYSTEM };
enum conf_reload { CONF_RELOAD_OVERLAP, CONF_RELOAD_REPLACE };
enum conf_rekey { CONF_REKEY_LAZY, CONF_REKEY_EAGER, CONF_REKEY_OPT_OUT };
enum conf_protocol { CONF_PROTOCOL_RESP, CONF_PROTOCOL_HTTP };
enum conf_key_format { CONF_KEY_TEXT, CONF_KEY_NOCASE, CONF_KEY_HEX };
enum conf_quotes { CONF_QUOTES_AUTO, CONF_QUOTES_YES, CONF_QUOTES_NO };

enum { CONF_MAX_KEY_COLUMNS = 8 };

struct conf_table {
    char *name;
    unsigned line;      /* of the section's header */
    char *file;         /* with a command, words that stand for its output in messages */
    char **command;     /* as a program's; NULL for a file */
    char *key;          /* NULL in a table of ranges */
    char **key_columns; /* `key` split at its commas */
    enum conf_key_format key_format;
    char **range;   /* the columns of both ends, or one that holds both; NULL in a table of keys */
    char **columns; /* NULL when the file has a header row */
    char *comment, *inline_comment;
    char *encoding;
    char separator; /* 0: the file shows it */
    enum conf_quotes quotes;
    bool trim;
    uint64_t min_rows;
    bool may_become_empty; /* the file itself says min_rows = 0 */
};

struct conf_setting {
    char *key; /* in lower case */
    char *value;
    unsigned line;
};

/* A section that names code of the user's, such as [module:] or [python:]. */
struct conf_plugin {
    char *name;
    unsigned line;
    char *path;                    /* the shared object or the script */
    char *module;                  /* what an interpreter imports, in place of a script */
    char *wsgi;                    /* or the application that it imports */
    char **warm_up;                /* URLs and paths */
    char **interpreter;            /* a command, the same in all sections of its language */
    char *ini;                     /* php.ini, likewise; or NULL */
    struct conf_setting *settings; /* the keys that are for the plugin itself */
    size_t setting_count;
};

struct conf_program {
    char *name;
    unsigned line;
    char **command; /* split into words; the first is absolute, or a name to find in PATH */
    bool arguments;
};

enum conf_sandbox { CONF_SANDBOX_NO, CONF_SANDBOX_YES, CONF_SANDBOX_LEARN };

struct conf_pool {
    char *name;
    unsigned line;
    char *listen; /* see conf_is_tcp */
    enum conf_protocol protocol;
    char *application; /* the section that gets every HTTP request, or NULL */
    char *script_name; /* its prefix, which begins with a slash and ends with none; or NULL */
    char *token_file, *access_log; /* NULL when unset */
    char *token; /* which conf_check_files reads, so that only the broker has it */
    struct conf_networks trusted_proxies;
    double client_timeout, keep_alive; /* 0: no limit */
    char *listen_group;                /* NULL: the daemon's own */
    unsigned listen_mode;
    unsigned min_workers, max_workers; /* `workers` sets both; max_workers >= 1 */
    double idle_timeout;
    enum conf_rekey rekey;
    uint64_t max_jobs;    /* 0: no limit */
    double timeout;       /* 0: no limit */
    double start_timeout; /* from fork to ready; 0: no limit */
    double exit_timeout;  /* for the exit hooks of a worker that retires; 0: no limit */
    double slow_job;      /* 0: off */
    char *keep_failed;    /* a folder, or NULL */
    uint64_t max_memory;  /* 0: no limit */
    uint64_t max_queue;
    double queue_timeout; /* 0: no limit */
    enum conf_sandbox sandbox;
    char **sandbox_read, **sandbox_allow; /* absolute paths, and system calls; NULL when unset */
    bool sandbox_scratch;
    char **jobs; /* NULL: every job */
};

static inline bool conf_sandbox_has_files(const struct conf_pool *pool)
{
    return pool->sandbox_read || pool->sandbox_scratch;
}

struct conf {
    char *path;   /* as it was given, for messages */
    char *folder; /* absolute */
    char *text;   /* the file's bytes */
    size_t text_size;
    char *pins; /* its links and variables as it was first read: see pins.h */
    size_t pins_size;
    char **errors; /* each "file:line: cause", in file order; NULL when the file is good */

    char *control;      /* NULL when unset. Filled in even when there are errors. */
    char *metrics;      /* NULL when unset; see conf_is_tcp */
    char **environment; /* each NAME=value; NULL when unset */
    uint64_t max_spill, max_total_spill;
    enum conf_heap heap;
    bool huge_pages, dumpable;
    char **allow_threads; /* patterns; NULL when unset */
    enum conf_reload reload;
    double build_timeout; /* 0: no limit */
    double stop_timeout;  /* 0: no limit */
    uint64_t max_request, max_arguments, max_reply;
    uint64_t max_client_buffer, max_total_buffer, max_clients;

#define SECTIONS_OF(kind, type, array, count)             \
    type *array; /* NOLINT(bugprone-macro-parentheses) */ \
    size_t count;
    CONF_RUNTIMES(SECTIONS_OF)
#undef SECTIONS_OF
    struct conf_pool *pools;
    size_t pool_count;

    struct conf_store *store; /* private */
};

/* Neither returns NULL: look at `errors`. Neither opens a file that the text names. A relative
 * `path` starts from the working directory. */
struct conf *conf_load(const char *path);
struct conf *conf_parse(const char *path, const char *text, size_t size);
/* The same, for text that was read from the absolute `folder`, wherever `path` leads by now. It
 * finds the files that were found then, by the `pins` of that reading. */
struct conf *conf_parse_in(const char *folder, const char *path, const char *text, size_t size,
                           const char *pins, size_t pins_size);
void conf_free(struct conf *conf);

/* A configuration that is complete can be shared, and then never changes. It starts with one
 * holder, conf_hold adds one, and it is freed when the last has called conf_release. */
const struct conf *conf_hold(const struct conf *conf);
void conf_release(const struct conf *conf);

/* Adds an error for each file, program or group that the configuration names and that is missing
 * or unusable. */
void conf_check_files(struct conf *conf);

/* The value that `environment` gives a variable, or NULL. The name may end at an "=". */
const char *conf_own_variable(const struct conf *conf, const char *name);

/* The value that builds and jobs see: that one, or else this process's. */
const char *conf_variable(const struct conf *conf, const char *name);

/* Reads a time as the file writes it, in seconds. Negative if it is none. */
double conf_read_duration(const char *text);

/* Reads a group's name or number, as chgrp does. False if it is neither. */
bool conf_find_group(const char *text, gid_t *group);

/* The path of a program that is named by an absolute path or is in PATH, for the caller to free; or
 * NULL. */
char *conf_find_program(const struct conf *conf, const char *name);

/* Whether the `jobs` setting of a pool includes this name. */
bool conf_pool_offers(const struct conf_pool *pool, const char *job);

/* Whether any of these shell patterns matches the name, in any letter case. The list may be NULL.
 */
bool conf_patterns_match(char *const *patterns, const char *name);

/* Whether a socket is given as HOST:PORT, and not as a path. */
static inline bool conf_is_tcp(const char *socket)
{
    return *socket != '/';
}

const char *conf_rekey_name(enum conf_rekey rekey);
