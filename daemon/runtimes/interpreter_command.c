#include "daemon/runtimes/interpreter_command.h"

#include "daemon/util/describe.h"
#include "daemon/util/launch.h"
#include "daemon/util/log.h"
#include "daemon/util/tools.h"
#include "ipc/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A wrapper script may have much to say before it starts the interpreter. */
enum { MAX_PROBE_OUTPUT = 1 << 20 };

/* The caller frees the list and its first word. */
static char **all_words(const struct interpreter_command *command, const char *const *arguments)
{
    struct buffer list = {0};
    for (char **word = command->section->interpreter; *word; word++)
        buffer_append(&list, word, sizeof *word);
    do
        buffer_append(&list, arguments, sizeof *arguments);
    while (*arguments++);
    /* Python finds its virtual environment by this word. */
    char **words = (char **)list.data;
    words[0] = conf_find_program(command->conf, words[0]) ?: buffer_must(strdup(words[0]));
    return words;
}

const char *interpreter_command_blame(const struct interpreter_command *command, const char *format,
                                      ...)
{
    static char cause[LOG_LINE_MAX];
    const struct conf_plugin *section = command->section;
    snprintf(cause, sizeof cause, "%s:%u: the interpreter of [%s:%s], %s, ", command->conf->path,
             section->line, command->kind, section->name, section->interpreter[0]);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause + strlen(cause), sizeof cause - strlen(cause), format, arguments);
    va_end(arguments);
    return cause;
}

/* Collects what the probe writes. Returns 0, or an errno. */
static int run_probe(const struct interpreter_command *command, const char *const *arguments,
                     struct buffer *output, int *status)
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
    /* pyenv and its like choose the version by the folder. */
    posix_spawn_file_actions_addchdir_np(&actions, command->conf->folder);
    char **words = all_words(command, arguments);
    pid_t pid;
    signal(SIGCHLD, SIG_DFL);
    int error = posix_spawn(&pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(words[0]);
    free(words);
    close(ends[1]);

    for (ssize_t size; buffer_size(output) < MAX_PROBE_OUTPUT &&
                       (size = read(ends[0], buffer_reserve(output, 4096), 4096)) > 0;)
        buffer_commit(output, (size_t)size);
    close(ends[0]);
    if (!error)
        waitpid(pid, status, 0);
    return error;
}

static const char *blame_output(const struct interpreter_command *command, const char *output,
                                int status)
{
    size_t size = strlen(output);
    const char *last_words = output + (size > LOG_LINE_MAX / 2 ? size - LOG_LINE_MAX / 2 : 0);
    return interpreter_command_blame(command, "does not answer as a %s does: it %s, and said: %s",
                                     command->language, describe_end(status).text,
                                     size ? last_words : "nothing");
}

const char *interpreter_command_probe(const struct interpreter_command *command,
                                      const char *const *arguments, char *answer, size_t size)
{
    struct buffer output = {0};
    int status = 0, error = run_probe(command, arguments, &output, &status);
    buffer_append(&output, "", 1);
    const char *fault = NULL, *found = strstr(output.data, INTERPRETER_COMMAND_MARK);
    if (error) {
        fault = interpreter_command_blame(command, "cannot be run: %s", strerror(error));
    } else if (!found) {
        fault = blame_output(command, output.data, status);
    } else {
        found += strlen(INTERPRETER_COMMAND_MARK);
        snprintf(answer, size, "%.*s", (int)strcspn(found, "\n"), found);
    }
    buffer_free(&output);
    return fault;
}

const char *interpreter_command_exec(const struct interpreter_command *command,
                                     const char *const *arguments)
{
    char **words = all_words(command, arguments);
    if (getenv(LAUNCH_TRY))
        tools_follow_exec();
    execv(words[0], words);
    const char *fault = interpreter_command_blame(command, "cannot be run: %s", strerror(errno));
    free(words[0]);
    free(words);
    return fault;
}
