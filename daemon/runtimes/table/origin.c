#include "daemon/runtimes/table/origin.h"

#include "daemon/runtimes/build.h"
#include "daemon/util/describe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PIPE_SIZE = 1 << 20, ERROR_TAIL = 500 };

static bool fail(struct origin *origin, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static bool fail(struct origin *origin, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(origin->fault, sizeof origin->fault, format, arguments);
    va_end(arguments);
    return false;
}

static bool ends_with(const char *text, size_t size, const char *ending)
{
    size_t length = strlen(ending);
    return size >= length && strncasecmp(text + size - length, ending, length) == 0;
}

static bool is_gzipped(const struct conf_table *conf)
{
    return !conf->command && ends_with(conf->file, strlen(conf->file), ".gz");
}

bool origin_has_extension(const struct conf_table *conf, const char *extension)
{
    return !conf->command &&
           ends_with(conf->file, strlen(conf->file) - (is_gzipped(conf) ? strlen(".gz") : 0),
                     extension);
}

static bool start(struct origin *origin, char *const *command)
{
    int ends[2];
    origin->program = command[0];
    if ((origin->errors = memfd_create("brood-errors", MFD_CLOEXEC)) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0)
        return fail(origin, "cannot run %s: %s", command[0], strerror(errno));
    origin->stream = ends[0];
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (origin->file >= 0)
        posix_spawn_file_actions_adddup2(&actions, origin->file, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, origin->errors, STDERR_FILENO);
    int error = posix_spawnp(&origin->pid, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error)
        origin->pid = 0;
    return !error || fail(origin, "cannot run %s: %s", command[0], strerror(error));
}

static bool start_gunzip(struct origin *origin)
{
    static const char name[] = "brood-gunzip";
    char path[PATH_MAX + sizeof name];
    snprintf(path, sizeof path, "%s/%s", build_files(), name);
    bool has_started = start(origin, (char *[]){path, NULL});
    origin->program = name;
    return has_started;
}

bool origin_open(struct origin *origin, const struct conf_table *conf)
{
    *origin = (struct origin){.stream = -1, .file = -1, .errors = -1};
    if (conf->command) {
        origin->status.st_mtime = time(NULL);
        return start(origin, conf->command);
    }
    origin->file = open(conf->file, O_RDONLY | O_CLOEXEC);
    if (origin->file < 0 || fstat(origin->file, &origin->status) != 0)
        return fail(origin, "cannot read the file: %s", strerror(errno));
    if (is_gzipped(conf))
        return start_gunzip(origin);
    origin->stream = origin->file;
    return true;
}

/* The end of what the program has said, on one line. */
static void read_errors(const struct origin *origin, char tail[ERROR_TAIL + 1])
{
    off_t size = lseek(origin->errors, 0, SEEK_END);
    ssize_t length =
        pread(origin->errors, tail, ERROR_TAIL, size > ERROR_TAIL ? size - ERROR_TAIL : 0);
    describe_errors(tail, length > 0 ? (size_t)length : 0);
}

bool origin_finish(struct origin *origin)
{
    int status;
    char tail[ERROR_TAIL + 1];
    pid_t pid = origin->pid;
    origin->pid = 0;
    if (!pid)
        return true;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return fail(origin, "lost touch with %s: %s", origin->program, strerror(errno));
    read_errors(origin, tail);
    if (status)
        return fail(origin, "%s %s%s%s", origin->program, describe_end(status).text,
                    *tail ? ": " : "", tail);
    if (*tail)
        log_print(LOG_INFO, "%s said: %s", origin->program, tail);
    return true;
}

/* The time of the last change of status would also move when another file is renamed over this one,
 * which does no harm. */
bool origin_is_unchanged(struct origin *origin)
{
    const struct stat *before = &origin->status;
    struct stat now;
    return !S_ISREG(before->st_mode) ||
           (fstat(origin->file, &now) == 0 && now.st_size == before->st_size &&
            now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
            now.st_mtim.tv_nsec == before->st_mtim.tv_nsec) ||
           fail(origin, "the file changed while it was read; write a new file and rename it over "
                        "the old one");
}

void origin_close(struct origin *origin)
{
    if (origin->pid) {
        kill(origin->pid, SIGKILL);
        waitpid(origin->pid, NULL, 0);
    }
    const int fds[] = {origin->file, origin->errors,
                       origin->stream == origin->file ? -1 : origin->stream};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

/* brood-gunzip shares the file's offset. */
uint64_t origin_position(const struct origin *origin)
{
    return S_ISREG(origin->status.st_mode) ? (uint64_t)lseek(origin->file, 0, SEEK_CUR) : 0;
}
