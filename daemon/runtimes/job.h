/* A running job, and the registry that every source of jobs adds its names to.
 *
 * The master fills the registry during the build; workers only read it. */
#pragma once

#include "ipc/resp_request.h"
#include "ipc/resp_write.h"

/* How a running job reaches the broker, beyond its arguments and its reply. */
struct job_courier {
    /* Sends bytes ahead of the reply, and returns whether the rest is still wanted. Unless they are
     * urgent, a broker that sleeps is not woken for them. */
    bool (*send_part)(const char *bytes, size_t size, bool is_urgent);
    /* The file that came with the job, for the caller to close; or -1 with errno set. */
    int (*fetch_file)(void);
    /* Offers a regular file as part of the reply, and returns whether the broker has taken it. May
     * be NULL. */
    bool (*send_file)(int fd);
    /* Makes this job the worker's last. */
    void (*retire)(void);
};

struct job {
    const struct resp_string *args; /* after the name; each is followed by a NUL */
    size_t arg_count;
    struct resp_writer reply; /* takes exactly one value; job_run handles `overflowed` */
    size_t reply_start;       /* where in reply.out that value begins */
    bool has_failed;          /* job_fail has been called */
    const struct job_courier *courier;
    const struct job_file *file; /* NULL unless a client has sent one: see job_file.h */
};

struct job_type {
    const char *name;
    void (*run)(struct job *job, void *context);
    void *context;
    /* Too short to be worth reading the clock for. */
    bool instant;
    /* It starts a process, so a sandboxed pool does not offer it. */
    bool spawns;
    /* Optional. Called in a signal handler when the job is slow, in place of logging the C stack.
     */
    void (*log_stack)(void *context);
};

/* Copies `type` and its name. On a name that is taken, in any letter case, by another job or by the
 * broker, or that no client could send, it calls build_fail and returns false. */
bool job_register(const struct job_type *type);

/* Runs it, fails it if its reply is over the limit, and sees to the logging of its error. */
void job_run(const struct job_type *type, struct job *job);

/* Replaces whatever the job has replied so far with "ERR " and the message. */
void job_fail(struct job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* That message, of a job that has failed. It lies in the reply, and has no NUL. */
struct resp_string job_failure(const struct job *job);

/* Leaves this process only the jobs that a pool's `jobs` list names, where NULL names all, and that
 * can run in its sandbox if it has one. */
void job_allow(char *const *patterns, bool has_sandbox);

/* Whether one entry of such a list names any job. */
bool job_pattern_matches(const char *pattern);

void job_each_name(void (*visit)(const char *name, const void *context), const void *context);

#define JOB_UNKNOWN_FORMAT "unknown command '%.*s': this pool has no such job"

/* NULL for a job that is unknown or not allowed. */
const struct job_type *job_find(struct resp_string name);

/* Registers the jobs that every pool has. */
bool job_register_builtins(void);
