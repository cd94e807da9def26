/* Jobs that run a program: the argument is its standard input, and the reply its standard output.
 */
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/job_file.h"
#include "daemon/runtimes/program/custody.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/util/describe.h"
#include "daemon/util/process.h"
#include "daemon/util/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3, READ_SIZE = 64 * 1024, ERROR_TAIL = 1000 };

/* All that a program sees of the daemon's environment. */
static const char *const inherited[] = {"PATH=", "HOME=", "LANG=", "LC_ALL=", "TZ=", "TMPDIR="};
enum { INHERITED = sizeof inherited / sizeof *inherited };
static char **environment; /* those, and the `environment` setting */

/* Where programs run. A deploy may move or remove the folder while this generation serves. */
static int folder;

struct program {
    const struct conf_program *section;
    char *path; /* found by the build, so that no job's PATH can change it */
};

struct child {
    pid_t pid;
    struct pollfd pipes[STREAMS]; /* our ends, by the child's descriptor; -1 once closed */
    struct resp_string input;     /* what it has yet to be given */
    int input_file;               /* in place of that and its pipe, or -1 */
    struct buffer output, errors;
};

static void close_pipe(struct child *child, int stream)
{
    if (child->pipes[stream].fd >= 0)
        close(child->pipes[stream].fd);
    child->pipes[stream].fd = -1;
}

/* These functions return 0 or an errno, as posix_spawn does. */
static int open_pipe(struct child *child, int stream, int *far_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    bool we_write = stream == STDIN_FILENO;
    child->pipes[stream] = (struct pollfd){ends[we_write], we_write ? POLLOUT : POLLIN, 0};
    *far_end = ends[!we_write];
    return fcntl(ends[we_write], F_SETFL, O_NONBLOCK) < 0 ? errno : 0;
}

/* The child leads a group, so that its `kill 0` spares the worker. */
static int spawn(struct child *child, const char *path, char *const *words)
{
    posix_spawnattr_t attributes;
    signals_init_apart(&attributes);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int far_ends[STREAMS] = {-1, -1, -1};
    int error = posix_spawn_file_actions_addfchdir_np(&actions, folder);
    for (int stream = 0; stream < STREAMS && !error; stream++) {
        bool is_file = stream == STDIN_FILENO && child->input_file >= 0;
        if (!is_file)
            error = open_pipe(child, stream, &far_ends[stream]);
        if (!error)
            error = posix_spawn_file_actions_adddup2(
                &actions, is_file ? child->input_file : far_ends[stream], stream);
    }
    if (!error)
        error = posix_spawn_file_actions_addclosefrom_np(&actions, STREAMS);
    if (!error)
        error = posix_spawn(&child->pid, path, &actions, &attributes, words, environment);

    for (int stream = 0; stream < STREAMS; stream++)
        if (far_ends[stream] >= 0)
            close(far_ends[stream]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int start(struct child *child, const struct program *program, const struct job *job)
{
    char *const *command = program->section->command;
    size_t count = 0;
    while (command[count])
        count++;
    char **words = buffer_must(calloc(count + job->arg_count + 1, sizeof *words));
    memcpy(words, command, count * sizeof *words);
    for (size_t i = 1; i < job->arg_count; i++)
        words[count++] = (char *)job->args[i].bytes;
    int error = spawn(child, program->path, words);
    free(words);
    return error;
}

static int give_input(struct child *child)
{
    ssize_t size = write(child->pipes[STDIN_FILENO].fd, child->input.bytes, child->input.size);
    if (size < 0 && errno != EPIPE)
        return errno == EAGAIN || errno == EINTR ? 0 : errno;
    if (size > 0) {
        child->input.bytes += size;
        child->input.size -= (size_t)size;
    }
    /* A program need not read all of its input. */
    if (size < 0 || child->input.size == 0)
        close_pipe(child, STDIN_FILENO);
    return 0;
}

static int take_output(struct child *child, int stream, struct buffer *into)
{
    ssize_t size = read(child->pipes[stream].fd, buffer_reserve(into, READ_SIZE), READ_SIZE);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : errno;
    buffer_commit(into, (size_t)size);
    if (size == 0)
        close_pipe(child, stream);
    return 0;
}

/* Serves all three pipes at once until they close, or the output passes `limit` (EMSGSIZE). */
static int exchange(struct child *child, size_t limit)
{
    struct pollfd *pipes = child->pipes;
    int error = 0;
    while (!error && (pipes[0].fd >= 0 || pipes[1].fd >= 0 || pipes[2].fd >= 0)) {
        if (TEMP_FAILURE_RETRY(poll(pipes, STREAMS, -1)) < 0)
            return errno;
        if (pipes[STDIN_FILENO].revents)
            error = give_input(child);
        if (!error && pipes[STDOUT_FILENO].revents)
            error = take_output(child, STDOUT_FILENO, &child->output);
        if (!error && pipes[STDERR_FILENO].revents)
            error = take_output(child, STDERR_FILENO, &child->errors);
        if (buffer_size(&child->errors) > ERROR_TAIL)
            buffer_consume(&child->errors, buffer_size(&child->errors) - ERROR_TAIL);
        if (limit && buffer_size(&child->output) > limit)
            return EMSGSIZE;
    }
    return error;
}

static void report_end(struct job *job, const char *name, struct child *child, int status)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0) {
        resp_write_string(&job->reply, buffer_bytes(&child->output), buffer_size(&child->output));
        return;
    }
    buffer_reserve(&child->errors, 1);
    char *tail = buffer_bytes(&child->errors);
    describe_errors(tail, buffer_size(&child->errors));
    job_fail(job, "%s %s%s%s", name, describe_end(status).text, *tail ? ": " : "", tail);
}

static void follow(struct job *job, const char *name, struct child *child)
{
    int error = exchange(child, job->reply.limit);
    if (error)
        process_kill(child->pid);
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0 && !error)
        error = errno;
    kill(-child->pid, SIGKILL);

    if (error == EMSGSIZE)
        job->reply.overflowed = true;
    else if (error)
        job_fail(job, "lost touch with %s: %s", name, strerror(error));
    else
        report_end(job, name, child, status);
}

static bool check_arguments(struct job *job, const struct conf_program *program)
{
    if (job->arg_count > 1 && !program->arguments) {
        job_fail(job,
                 "%s takes at most one argument, its standard input; set arguments = yes in "
                 "[program:%s] to pass it more",
                 program->name, program->name);
        return false;
    }
    for (size_t i = 1; i < job->arg_count; i++) {
        if (memchr(job->args[i].bytes, '\0', job->args[i].size)) {
            job_fail(job, "argument %zu holds a NUL byte, which a command line cannot", i + 1);
            return false;
        }
    }
    return true;
}

static void run(struct job *job, void *context)
{
    const struct program *program = context;
    if (!check_arguments(job, program->section))
        return;
    struct child child = {
        .pipes = {{.fd = -1}, {.fd = -1}, {.fd = -1}},
        .input = job->arg_count ? job->args[0] : (struct resp_string){"", 0},
        .input_file = job_file_descriptor(job, 0),
    };
    const char *name = program->section->command[0];
    struct custody custody = custody_begin();
    int error = start(&child, program, job);
    if (error)
        job_fail(job, "cannot start %s: %s (%s)", name, strerror(error), strerrorname_np(error));
    else
        follow(job, name, &child);
    custody_end(&custody);

    for (int stream = 0; stream < STREAMS; stream++)
        close_pipe(&child, stream);
    buffer_free(&child.output);
    buffer_free(&child.errors);
}

static void choose_environment(const struct conf *conf)
{
    size_t count = 0;
    while (conf->environment && conf->environment[count])
        count++;
    environment = buffer_must(calloc(count + INHERITED + 1, sizeof *environment));
    for (size_t i = 0; i < count; i++)
        environment[i] = conf->environment[i];
    for (size_t i = 0; i < INHERITED; i++) {
        char **entry = environ;
        while (*entry && strncmp(*entry, inherited[i], strlen(inherited[i])) != 0)
            entry++;
        if (*entry && !conf_own_variable(conf, *entry))
            environment[count++] = buffer_must(strdup(*entry));
    }
}

bool program_build_all(const struct conf *conf)
{
    if (!conf->program_count)
        return true;
    choose_environment(conf);
    custody_prepare();
    if ((folder = open(conf->folder, O_PATH | O_CLOEXEC)) < 0)
        return build_fail("cannot open %s for programs to run in: %s", conf->folder,
                          strerror(errno));
    for (size_t i = 0; i < conf->program_count; i++) {
        const struct conf_program *section = &conf->programs[i];
        build_step("program", section->name);
        struct program *program = buffer_must(malloc(sizeof *program));
        *program = (struct program){section, conf_find_program(conf, section->command[0])};
        if (!program->path)
            return build_fail("[program:%s]: cannot run %s: it is not in PATH", section->name,
                              section->command[0]);
        if (!job_register(&(struct job_type){
                .name = section->name, .run = run, .context = program, .spawns = true}))
            return false;
    }
    return true;
}
