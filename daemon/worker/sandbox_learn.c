#include "daemon/worker/sandbox_learn.h"

#include "daemon/crash/report.h"
#include "daemon/runtimes/build.h"
#include "daemon/util/log.h"
#include "daemon/util/path.h"
#include "daemon/util/thread.h"
#include "daemon/worker/sandbox_call_paths.h"
#include "daemon/worker/sandbox_rules.h"
#include "daemon/worker/scratch.h"
#include "daemon/worker/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LEARNED "the sandbox needs: "

enum { PATHS_SIZE = 64 << 10, LINE_SIZE = LOG_LINE_MAX - 200, NONE = -1, WATCHED_FDS = 1024 };

/* Each path ends with a NUL. */
struct paths {
    size_t size;
    char text[PATHS_SIZE];
};

/* Whether sandbox_allow must list a call: never, only in a sandbox that has no files, or always. */
enum need { NEED_NOT, NEED_WITHOUT_FILES, NEED_ALWAYS };

struct sandbox_lessons {
    pthread_mutex_t lock;
    bool needs_scratch, has_run_a_program;
    uint8_t calls[SYSTEM_CALLS_NAMED]; /* each an enum need */
    char logged_calls[LINE_SIZE];
    struct paths read, unwritable;
};

static struct sandbox_lessons *lessons;
static atomic_int listener = NONE;
static bool was_open[WATCHED_FDS]; /* when the sandbox would have closed */

/* Returns whether the path is new. */
static bool add_path(struct paths *paths, const char *path)
{
    for (size_t at = 0; at < paths->size; at += strlen(paths->text + at) + 1)
        if (path_below(path, paths->text + at))
            return false;
    size_t size = strlen(path) + 1;
    if (paths->size + size > PATHS_SIZE)
        return false;
    memcpy(paths->text + paths->size, path, size);
    paths->size += size;
    return true;
}

/* Adds an item to a list as the ini file writes it. False if the line is full. */
static bool add_item(char *line, const char *item)
{
    size_t used = strlen(line);
    const char *quote = strchr(item, '"') ? "'" : strpbrk(item, ",;#' ") ? "\"" : "";
    if ((size_t)snprintf(line + used, LINE_SIZE - used, "%s%s%s%s", used ? ", " : "", quote, item,
                         quote) < LINE_SIZE - used)
        return true;
    line[used] = '\0';
    return false;
}

static void learn_read(const char *path)
{
    const struct paths *paths = &lessons->read;
    if (!add_path(&lessons->read, path))
        return;
    char line[LINE_SIZE] = "";
    bool fits = true;
    for (size_t at = 0; fits && at < paths->size; at += strlen(paths->text + at) + 1)
        fits = add_item(line, paths->text + at);
    if (fits)
        log_print(LOG_INFO, LEARNED "sandbox_read = %s", line);
    else
        log_print(LOG_INFO, "sandbox_read must also list %s, or a folder above it", path);
}

static void learn_path(const char *path, bool writes)
{
    if (path_below(path, scratch_path())) {
        if (!lessons->needs_scratch)
            log_print(LOG_INFO, LEARNED "sandbox_scratch = yes");
        lessons->needs_scratch = true;
    } else if (!writes) {
        learn_read(path);
    } else if (strcmp(path, "/dev/null") != 0 && add_path(&lessons->unwritable, path)) {
        log_print(LOG_WARNING, "no sandbox lets a job write to %s; have it write under $TMPDIR",
                  path);
    }
}

static void log_calls(void)
{
    bool has_files = lessons->needs_scratch || lessons->read.size;
    char line[LINE_SIZE] = "";
    for (int number = 0; number < SYSTEM_CALLS_NAMED; number++)
        if (lessons->calls[number] > (has_files ? NEED_WITHOUT_FILES : NEED_NOT))
            add_item(line, system_calls_name(number));
    if (strcmp(line, lessons->logged_calls) == 0)
        return;
    memcpy(lessons->logged_calls, line, sizeof line);
    log_print(LOG_INFO, LEARNED "%ssandbox_allow%s%s", *line ? "" : "; no ", *line ? " = " : "",
              line);
}

static void learn_call(const struct seccomp_notif *call)
{
    const struct job_type *job = report_running_job;
    if (job && job->spawns) {
        if (!lessons->has_run_a_program)
            log_print(LOG_WARNING, "a sandboxed pool will not offer the program %s", job->name);
        lessons->has_run_a_program = true;
        return;
    }
    int number = call->data.nr;
    if (number < 0 || number >= SYSTEM_CALLS_NAMED)
        return;
    const char *name = system_calls_name(number);
    sandbox_call_paths_each(call, name, learn_path);

    unsigned fd = (unsigned)call->data.args[0];
    if (number == SYS_close && fd < WATCHED_FDS)
        was_open[fd] = false;
    bool writes_old_file =
        (number == SYS_write || number == SYS_writev || number == SYS_pwrite64) &&
        fd < WATCHED_FDS && was_open[fd];
    enum need need = !writes_old_file && sandbox_rules_come_with_files(name, call->data.args[1])
                         ? NEED_WITHOUT_FILES
                         : NEED_ALWAYS;
    if (!lessons->calls[number] && strstr(name, "chmod"))
        log_print(LOG_INFO,
                  "a job has called %s, which fails in a sandbox that has files. Add it to "
                  "sandbox_allow only if the job cannot do without, since it reaches every path",
                  name);
    if (need > lessons->calls[number])
        lessons->calls[number] = (uint8_t)need;
    log_calls();
}

/* The thread that waits for an answer may hold any lock of libc or the heap, so this takes none. */
static void *listen_to_filter(void *unused)
{
    while (listener == NONE)
        usleep(50);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) {
            if (errno != EINTR && errno != ENOENT)
                report_fatal("a job has closed the descriptor through which the sandbox learns");
            continue;
        }
        if (pthread_mutex_lock(&lessons->lock) == EOWNERDEAD)
            pthread_mutex_consistent(&lessons->lock);
        learn_call(&call);
        pthread_mutex_unlock(&lessons->lock);
        struct seccomp_notif_resp go = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &go);
    }
    return unused;
}

struct sandbox_lessons *sandbox_learn_prepare(void)
{
    struct sandbox_lessons *fresh =
        mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED) {
        build_fail("there is no memory for what the sandbox learns: %s", strerror(errno));
        return NULL;
    }
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&fresh->lock, &attributes);
    return fresh;
}

bool sandbox_learn_start(struct sandbox_lessons *shared, const struct sock_fprog *filter)
{
    lessons = shared;
    /* Otherwise the paths that a child names could not be read, until it has run another program.
     */
    prctl(PR_SET_DUMPABLE, 1);
    for (int fd = 0; fd < WATCHED_FDS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    /* The thread starts ahead of the filter, which therefore does not bind it. */
    pthread_t thread;
    int error = thread_start(&thread, listen_to_filter, NULL, 0);
    if (error)
        return build_fail("cannot start the thread of sandbox = learn: %s", strerror(error));

    /* The filter has kept the lowest free number for a job's file, so the listener gets another. */
    int kept = dup(STDIN_FILENO);
    listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                            filter);
    if (listener < 0)
        return build_fail("cannot load the filter of sandbox = learn: %s", strerror(errno));
    close(kept);
    return true;
}

void sandbox_learn_unmap(struct sandbox_lessons *shared)
{
    munmap(shared, sizeof *shared);
}
