/* The interface between brood and a module written in C or C++.
 *
 *     cc -shared -fPIC $(pkg-config --cflags brood) -o spell.so spell.c
 *
 * A module defines brood_module_build, which runs once, in the master. Whatever it allocates with
 * malloc becomes part of the dataset. The jobs that it registers run in workers, one at a time in
 * each, and what a job changes stays in its worker. Call these functions only from the thread that
 * brood called the module on. */
#ifndef BROOD_MODULE_H
#define BROOD_MODULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define BROOD_PRINTF(string, first) __attribute__((__format__(__printf__, string, first)))

/* Including this header stamps a module with the version. brood refuses any other than its own. */
#define BROOD_MODULE_VERSION 1
__attribute__((weak, used)) int brood_module_version = BROOD_MODULE_VERSION;

typedef struct brood_module brood_module; /* lasts as long as the process */
typedef struct brood_job brood_job;       /* lasts until the job's function returns */
typedef struct brood_table brood_table;
typedef struct brood_row brood_row;

/* `len` bytes, which may include NULs, and then a NUL. */
typedef struct brood_str {
    const char *ptr;
    size_t len;
} brood_str;

/* ---- Building ---- */

/* The module defines this, and returns 0 on success. It leaves no thread running. */
int brood_module_build(brood_module *module);

/* The value of a key in the module's section, or NULL. A key that the build never asks for is an
 * error in the configuration. */
const char *brood_setting(brood_module *module, const char *key);

/* Says why the build or a hook fails. Returns -1, for the caller to return. */
int brood_fail(brood_module *module, const char *format, ...) BROOD_PRINTF(2, 3);

/* Adds a job, whose name clients may write in any letter case. A name that is taken fails the
 * build. */
typedef void brood_job_fn(brood_job *job, void *context);
void brood_register(brood_module *module, const char *name, brood_job_fn *run, void *context);

/* A hook returns 0 on success. */
typedef int brood_hook_fn(brood_module *module, void *context);

/* These run in the order of their adding: the first kind in the master, when every source of jobs
 * is built; the second in each new worker, before its first job and before its sandbox closes. */
void brood_before_freeze(brood_module *module, brood_hook_fn *hook, void *context);
void brood_on_worker_start(brood_module *module, brood_hook_fn *hook, void *context);

/* These run in a worker that retires, the last added first, and before its files are flushed. One
 * that fails is logged. None runs after a crash or a time-out. */
void brood_on_worker_exit(brood_module *module, brood_hook_fn *hook, void *context);

/* Reports how far the build has come; `total` is 0 when unknown. Cheap enough for every row. */
void brood_progress(brood_module *module, uint64_t done, uint64_t total);

/* Writes one line to the daemon's log, from the build, a hook or a job. */
typedef enum brood_level { BROOD_ERROR, BROOD_WARNING, BROOD_INFO } brood_level;
void brood_log(brood_level level, const char *format, ...) BROOD_PRINTF(2, 3);

/* ---- Jobs ---- */

/* The arguments after the job's name. Past the last one, brood_arg gives {NULL, 0}. A child of
 * fork() can read them too, but not one of _Fork() or of a raw clone(). */
size_t brood_argc(const brood_job *job);
brood_str brood_arg(const brood_job *job, size_t index);

/* For an argument that is a file from `brood call --files`: its descriptor, which is read-only and
 * which brood closes after the job. Otherwise -1. brood_arg gives the content either way. */
int brood_arg_fd(const brood_job *job, size_t index);

/* A job replies with exactly one value, which is copied at once. If it gives none, more than one,
 * or an unfinished array or map, the client gets an ERR. */
void brood_reply_string(brood_job *job, const char *ptr, size_t len);
void brood_reply_text(brood_job *job, const char *text);   /* NULL gives a null */
void brood_reply_status(brood_job *job, const char *line); /* such as "OK" */
void brood_reply_int(brood_job *job, int64_t value);
void brood_reply_double(brood_job *job, double value);
void brood_reply_bool(brood_job *job, bool value);
void brood_reply_null(brood_job *job);

/* The next `count` values are the array's elements; the next 2 * `pairs` are the map's keys and
 * values in turn. They nest up to 64 deep. */
void brood_reply_array(brood_job *job, size_t count);
void brood_reply_map(brood_job *job, size_t pairs);

/* Fails the job with "ERR " and the message, in place of whatever else it replies. */
void brood_reply_error(brood_job *job, const char *format, ...) BROOD_PRINTF(2, 3);

/* ---- Tables: built before any module, read-only, and lasting as long as the process ---- */

const brood_table *brood_table_named(const char *name); /* or NULL */

size_t brood_column_count(const brood_table *table);
brood_str brood_column_name(const brood_table *table, size_t column);     /* or {NULL, 0} */
ptrdiff_t brood_column_named(const brood_table *table, const char *name); /* or -1 */

/* The first row with this key, or NULL. Unless `error` is NULL, it is set to the cause when the key
 * is malformed for the table, and otherwise to NULL. */
const brood_row *brood_row_find(const brood_table *table, const char *key, size_t len,
                                const char **error);

/* Returns how many rows have this key, and stores the first `capacity` of them in `rows`, in the
 * order in which the job ROWS gives them. `error` is as above. */
size_t brood_rows_find(const brood_table *table, const char *key, size_t len,
                       const brood_row **rows, size_t capacity, const char **error);

/* The row after `row` in file order, the first after NULL, and NULL after the last. */
const brood_row *brood_row_next(const brood_table *table, const brood_row *row);

/* {NULL, 0} for a column out of range, or a field that a JSON row lacks. */
brood_str brood_cell(const brood_table *table, const brood_row *row, size_t column);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
