#include "daemon/worker/sandbox_learn.h"

#include "daemon/crash/report.h"
#include "daemon/runtimes/build.h"
#include "daemon/util/log.h"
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
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define LEARNED "the sandbox needs: "

enum { PATHS_SIZE = 64 << 10, LINE_SIZE = LOG_LINE_MAX - 200, NONE = -1, WATCHED_FDS = 1024 };

/* Each path ends with a NUL. */
struct paths {
    size_t size;
    char text[PATHS_SIZE];
};

enum need { NEED_NOT, NEED_WITHOUT_FILES, NEED_ALWAYS };

struct sandbox_lessons {
    pthread_mutex_t lock;
    bool needs_scratch, has_run_a_program;
    uint8_t calls[SYSTEM_CALLS_NAMED]; /* each an enum need */
    char logged_calls[LINE_SIZE];
    struct paths read, unwritable;
};

/* Which arguments of a call are its folder, its path and its flags. Without flags it writes. */
static const struct path_call {
    const char *name;
    int folder, path, flags;
} path_calls[] = {
    {"open", NONE, 0, 1},       {"openat", 0, 1, 2},       {"creat", NONE, 0, NONE},
    {"mkdir", NONE, 0, NONE},   {"mkdirat", 0, 1, NONE},   {"rmdir", NONE, 0, NONE},
    {"unlink", NONE, 0, NONE},  {"unlinkat", 0, 1, NONE},  {"rename", NONE, 1, NONE},
    {"renameat", 2, 3, NONE},   {"renameat2", 2, 3, NONE}, {"truncate", NONE, 0, NONE},
    {"symlink", NONE, 1, NONE}, {"symlinkat", 1, 2, NONE},
};

static struct sandbox_lessons *lessons;
static atomic_int listener = NONE;
static bool was_open[WATCHED_FDS]; /* when the sandbox would have closed */

static bool lies_in(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && (!path[size] || path[size] == '/' || size == 1);
}

/* Returns whether the path is new. */
static bool add_path(struct paths *paths, const char *path)
{
    for (size_t at = 0; at < paths->size; at += strlen(paths->text + at) + 1)
        if (lies_in(path, paths->text + at))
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
    if (lies_in(path, scratch_path())) {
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

/* Finds the path without links. For a file that is about to be made, that is its folder's. */
static bool resolve(const struct seccomp_notif *call, int folder, uint64_t address, bool writes,
                    char *real)
{
    char given[PATH_MAX] = "", path[PATH_MAX + 64];
    struct iovec here = {given, sizeof given - 1};
    struct iovec there = {(void *)(uintptr_t)address, sizeof given - 1};
    if (process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) <= 0)
        return false;
    if (*given == '/')
        snprintf(path, sizeof path, "%s", given);
    else if (folder == AT_FDCWD)
        snprintf(path, sizeof path, "/proc/%u/cwd/%s", call->pid, given);
    else
        snprintf(path, sizeof path, "/proc/%u/fd/%d/%s", call->pid, folder, given);
    if (!realpath(path, real)) {
        strrchr(path, '/')[1] = '\0';
        if (!writes || !realpath(path, real))
            return false;
    }
    /* The next worker has another number. */
    int size = snprintf(path, sizeof path, "/proc/%d", getpid());
    if (lies_in(real, path)) {
        snprintf(path, sizeof path, "/proc/self%s", real + size);
        snprintf(real, PATH_MAX, "%.*s", PATH_MAX - 1, path);
    }
    return true;
}

static void learn_paths_of(const struct seccomp_notif *call, const char *name)
{
    const __u64 *args = call->data.args;
    char real[PATH_MAX];
    if (strcmp(name, "execve") == 0 && resolve(call, AT_FDCWD, args[0], false, real))
        learn_path(real, false);
    for (size_t i = 0; i < sizeof path_calls / sizeof *path_calls; i++) {
        const struct path_call *kind = &path_calls[i];
        if (strcmp(name, kind->name) != 0)
            continue;
        bool writes = kind->flags == NONE || (args[kind->flags] & (O_ACCMODE | O_CREAT | O_TRUNC));
        int folder = kind->folder == NONE ? AT_FDCWD : (int)args[kind->folder];
        if (resolve(call, folder, args[kind->path], writes, real))
            learn_path(real, writes);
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
    learn_paths_of(call, name);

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
    for (int fd = 0; fd < WATCHED_FDS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    /* The thread starts ahead of the filter, which therefore does not bind it. */
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, listen_to_filter, NULL);
    pthread_attr_destroy(&attributes);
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
