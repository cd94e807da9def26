#include "daemon/runtimes/python/command.h"

#include "daemon/util/log.h"
#include "daemon/util/process.h"
#include "ipc/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROBE_MARK "brood probe: "

/* A wrapper script may have much to say before it starts Python. */
enum { MAX_PROBE_OUTPUT = 1 << 20 };

/* Every Python, however old, can run this. */
static const char probe[] =
    "import sys\n"
    "name = getattr(getattr(sys, 'implementation', None), 'name', 'cpython')\n"
    "if name != 'cpython': verdict = 'is ' + name\n"
    "elif sys.version_info < (3, 11): verdict = 'is Python %d.%d' % sys.version_info[:2]\n"
    "elif 't' in sys.abiflags: verdict = 'is a free-threaded build'\n"
    "else: verdict = 'ok'\n"
    "print('" PROBE_MARK "' + verdict)\n";

static char cause[LOG_LINE_MAX];

/* The configured command with `more` after it, for the caller to free. Both end with NULL. */
static char **command_with(const struct conf *conf, const char *const *more)
{
    struct buffer words = {0};
    for (char **word = conf->pythons->interpreter; *word; word++)
        buffer_append(&words, word, sizeof *word);
    do
        buffer_append(&words, more, sizeof *more);
    while (*more++);
    /* Python finds its virtual environment by this word. */
    char **command = (char **)words.data;
    command[0] = conf_find_program(conf, command[0]) ?: buffer_must(strdup(command[0]));
    return command;
}

static const char *blame(const struct conf *conf, const char *what, const char *detail)
{
    snprintf(cause, sizeof cause, "%s:%u: the interpreter of [python:%s], %s, %s%s", conf->path,
             conf->pythons->line, conf->pythons->name, conf->pythons->interpreter[0], what, detail);
    return cause;
}

/* Collects what the probe writes. Returns 0, or an errno. */
static int run_probe(const struct conf *conf, struct buffer *output, int *status)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* pyenv chooses the version by the folder. */
    posix_spawn_file_actions_addchdir_np(&actions, conf->folder);
    char **command = command_with(conf, (const char *const[]){"-S", "-c", probe, NULL});
    pid_t pid;
    signal(SIGCHLD, SIG_DFL);
    int error = posix_spawn(&pid, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(command[0]);
    free(command);
    close(ends[1]);

    for (ssize_t size; buffer_size(output) < MAX_PROBE_OUTPUT &&
                       (size = read(ends[0], buffer_reserve(output, 4096), 4096)) > 0;)
        buffer_commit(output, (size_t)size);
    close(ends[0]);
    if (!error)
        waitpid(pid, status, 0);
    return error;
}

static const char *judge(const struct conf *conf, char *output, int status)
{
    char *verdict = strstr(output, PROBE_MARK), words[LOG_LINE_MAX / 2 + 512];
    if (!verdict) {
        size_t size = strlen(output);
        const char *last_words = output + (size > LOG_LINE_MAX / 2 ? size - LOG_LINE_MAX / 2 : 0);
        snprintf(words, sizeof words, "%s, and said: %s", process_describe_end(status).text,
                 size ? last_words : "nothing");
        return blame(conf, "does not answer as a Python does: it ", words);
    }
    verdict += strlen(PROBE_MARK);
    *strchrnul(verdict, '\n') = '\0';
    if (strcmp(verdict, "ok") == 0)
        return NULL;
    return blame(
        conf, verdict,
        "; brood needs CPython 3.11 or later, with the GIL. Name one with \"interpreter\"");
}

const char *python_command_check(const struct conf *conf)
{
    struct buffer output = {0};
    int status = 0, error = run_probe(conf, &output, &status);
    buffer_append(&output, "", 1);
    const char *fault =
        error ? blame(conf, "cannot be run: ", strerror(error)) : judge(conf, output.data, status);
    buffer_free(&output);
    return fault;
}

const char *python_command_exec(const struct conf *conf, const char *files)
{
    if (python_command_check(conf))
        return cause;
    /* Python's own allocator maps arenas of its own, which would not be frozen. The package takes
     * this variable out again. */
    if (conf->heap == CONF_HEAP_HARDENED)
        setenv("PYTHONMALLOC", "malloc", true);
    /* Each worker is one unit of parallel work already. */
    const char *threads = getenv("OMP_NUM_THREADS") ?: "1";
    setenv("OMP_NUM_THREADS", threads, false);
    setenv("OPENBLAS_NUM_THREADS", threads, false);
    setenv("MKL_NUM_THREADS", threads, false);

    char script[PATH_MAX + 32];
    snprintf(script, sizeof script, "%s/python/brood/_start.py", files);
    char **command = command_with(conf, (const char *const[]){script, NULL});
    execv(command[0], command);
    const char *fault = blame(conf, "cannot be run: ", strerror(errno));
    free(command[0]);
    free(command);
    return fault;
}
