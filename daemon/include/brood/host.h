/* The interface between the master's library and the program that hosts it.
 *
 * The broker starts a host with the library preloaded. The host is brood's own small program, or
 * the user's interpreter with an extension of ours in it. Either calls brood_host_main. An
 * extension then acts as a module for each section of its language, through <brood/module.h>.
 *
 * This interface is private to one version of brood. */
#ifndef BROOD_HOST_H
#define BROOD_HOST_H

#include <brood/module.h>
#include <stdbool.h>
#include <sys/types.h>

#pragma GCC visibility push(default)

/* Where `dump_stack` writes. */
enum { BROOD_HOST_STACK_FD = 5 };

enum brood_thread {
    BROOD_THREAD_FOREIGN, /* the interpreter does not know it */
    BROOD_THREAD_NAMED,
    BROOD_THREAD_HARMLESS, /* it starts again after a fork, or no job misses it */
};

/* What a section names. One of the first three is not NULL. */
struct brood_code {
    const char *script, *module, *wsgi;
    char *const *warm_up; /* ends with NULL; or NULL */
};

/* The functions that take a module return 0, or the result of brood_fail. */
struct brood_interpreter {
    const char *version; /* of the brood that it was built with; this member stays the first */

    int (*build)(brood_module *section, struct brood_code code);

    /* These get the first section. `finish` runs after every before_freeze hook, and may still end
     * threads. `freeze` runs last, and the master calls no more of the interpreter after it. In a
     * worker, `start` runs before all hooks of the language, and `exit` after them. `start` may be
     * NULL. */
    brood_hook_fn *finish, *freeze, *start, *exit;

    /* Writes the calling thread's stack as text, innermost frame first. It runs in a signal
     * handler. Lines that do not begin with a space, or that contain `own_files`, are left out.
     * That and `name_thread` may be NULL. */
    void (*dump_stack)(void);
    const char *own_files;

    enum brood_thread (*name_thread)(pid_t thread, char *name, size_t size);
};

/* Becomes the master. `interpreter` is NULL in brood's own host. */
_Noreturn void brood_host_main(const struct brood_interpreter *interpreter);

/* Whether this is `brood try`. Every hook then runs in this one process, which is not frozen, never
 * forks, and has the user's terminal. */
bool brood_host_is_trying(void);

/* Quicker ways into malloc, calloc, realloc and free, as allocator/hooks.h describes them. */
struct brood_allocator {
    void *context;
    void *(*alloc)(void *context, size_t size);
    void *(*alloc_zeroed)(void *context, size_t count, size_t size);
    void *(*resize)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

/* NULL if malloc is not the hardened heap's. */
const struct brood_allocator *brood_host_allocator(void);

/* Says that a package manager looks after the libraries below `folder`, and replaces them without
 * writing to them, so that they need not be copied into memory. */
void brood_host_trust_folder(const char *folder);

/* Has a file or folder, named by its absolute path, removed when the master has gone. */
void brood_host_remove_later(const char *path);

/* Says that reading the dataset copies it, so that workers must be replaced as they grow. */
void brood_host_reading_copies(void);

/* Makes the running job its worker's last, since the interpreter is no longer fit for another. */
void brood_host_retire_after(brood_job *job);

/* Whether users' code has forked this process from the master or from a worker. It must then end
 * when it comes back from that code, and not go on in its parent's place. */
bool brood_host_is_forked(void);

/* Says that the interpreter has forked this process on purpose, so that it no longer counts as
 * such.
 */
void brood_host_claim_process(void);

/* In a worker: whether it is replaced after every job. */
bool brood_host_is_single_use(void);

/* Says that the interpreter logs the running job's error itself. False if that is to be left out,
 * since the job has failed too often. */
bool brood_host_claim_error(void);

/* Logs a text of any length and content, on as many lines as it takes, each after `prefix`. */
void brood_host_log(brood_level level, const char *prefix, const char *text, size_t len);

/* How deep the arrays and maps of a reply may be nested. */
enum { BROOD_HOST_MAX_DEPTH = 64 };

/* Replies with an integer of any size, given as an optional minus and decimal digits. */
void brood_host_reply_big_int(brood_job *job, const char *digits, size_t len);

#pragma GCC visibility pop

#endif
