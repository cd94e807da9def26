#include "daemon/master/threads.h"

#include "daemon/crash/capture.h"
#include "daemon/crash/stack.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/interpreter.h"
#include "daemon/util/log.h"
#include "daemon/util/process.h"
#include "ipc/buffer.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 250, /* for a thread that has been told to end, or to log its stack */
    MAX_REPORTED = 8,
};

/* Threads that their libraries start again after a fork, or that no job misses. An interpreter
 * knows those of its own packages. */
static char *const harmless[] = {"jemalloc_bg_thd", NULL};

struct thread {
    pid_t id;
    char name[64];
};

struct census {
    const struct conf *conf;
    size_t allowed, refused;
    struct thread reported[MAX_REPORTED]; /* the first of the refused */
};

static atomic_bool stack_is_logged;

static void count_thread(pid_t id, void *context)
{
    if (id == getpid())
        return;
    struct census *census = context;
    struct thread thread = {.id = id};
    char path[48];
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", thread.id);
    const char *name = process_read_text(path);
    snprintf(thread.name, sizeof thread.name, "%.*s", (int)strcspn(name, "\n"), name);
    if (interpreter_name_thread(thread.id, thread.name, sizeof thread.name) ==
            BROOD_THREAD_HARMLESS ||
        conf_patterns_match(harmless, thread.name) ||
        conf_patterns_match(census->conf->allow_threads, thread.name))
        census->allowed++;
    else if (census->refused++ < MAX_REPORTED)
        census->reported[census->refused - 1] = thread;
}

static struct census take_census(const struct conf *conf)
{
    struct census census = {.conf = conf};
    process_each_thread(getpid(), count_thread, &census);
    return census;
}

static int add_library(struct dl_phdr_info *library, size_t size, void *names)
{
    (void)size;
    buffer_append(names, library->dlpi_name, strlen(library->dlpi_name) + 1);
    return 0;
}

/* GNU's OpenMP has no fork handler, and a child waits for ever for the parent's pool. Packages
 * bring copies of their own under other names, so every library is asked. */
static void end_openmp_pools(void)
{
    enum { OMP_PAUSE_HARD = 2 };
    struct buffer names = {0};
    dl_iterate_phdr(add_library, &names);
    for (size_t at = 0; at < buffer_size(&names); at += strlen(names.data + at) + 1) {
        void *library = dlopen(names.data + at, RTLD_LAZY | RTLD_NOLOAD);
        int (*pause_all)(int) = library ? dlsym(library, "omp_pause_resource_all") : NULL;
        if (pause_all)
            pause_all(OMP_PAUSE_HARD);
        if (library)
            dlclose(library);
    }
    buffer_free(&names);
}

/* Libraries such as OpenBLAS end their pools in them, and start them again when next called. */
static void run_fork_handlers(void)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

static void on_stack_signal(int number)
{
    (void)number;
    if (!capture_log_stack(LOG_ERR))
        stack_log(LOG_ERR);
    stack_is_logged = true;
}

static void log_stack(const struct thread *thread)
{
    log_print(LOG_ERR, "the build left the thread \"%s\" running:", thread->name);
    stack_is_logged = false;
    sigaction(PROCESS_STACK_SIGNAL, &(struct sigaction){.sa_handler = on_stack_signal}, NULL);
    tgkill(getpid(), thread->id, PROCESS_STACK_SIGNAL);
    for (int waited = 0; !stack_is_logged && waited < PATIENCE_MS; waited++)
        usleep(1000);
    if (!stack_is_logged)
        log_print(LOG_ERR, "  it blocks signals, so its stack cannot be read");
}

static void refuse(const struct census *census)
{
    struct buffer names = {0};
    for (size_t i = 0; i < census->refused && i < MAX_REPORTED; i++) {
        log_stack(&census->reported[i]);
        buffer_printf(&names, "%s\"%s\"", i ? ", " : "", census->reported[i].name);
    }
    build_fail("the build left threads running (%zu), which no forked worker would have: %s; end "
               "them in a before_freeze hook, or list them in allow_threads under [daemon] if no "
               "job needs them",
               census->refused, names.data);
    buffer_free(&names);
}

enum threads_left threads_settle(const struct conf *conf)
{
    struct census census = take_census(conf);
    if (!census.allowed && !census.refused)
        return THREADS_NONE;
    end_openmp_pools();
    run_fork_handlers();
    for (int waited = 0; (census = take_census(conf)).refused && waited < PATIENCE_MS; waited++)
        usleep(1000);
    if (census.refused) {
        refuse(&census);
        return THREADS_REFUSED;
    }
    return census.allowed ? THREADS_ALLOWED : THREADS_NONE;
}
