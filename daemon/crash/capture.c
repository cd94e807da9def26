#include "daemon/crash/capture.h"

#include "daemon/crash/stack.h"
#include "daemon/util/log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void (*dump)(void);
static const char *left_out;
static pid_t owner; /* of the pipe */

void capture_reserve(void (*dump_stack)(void), const char *own_files)
{
    dump = dump_stack;
    left_out = own_files;
    /* Copies of standard input, which is /dev/null, keep the two numbers taken until there is a
     * pipe. */
    dup3(STDIN_FILENO, CAPTURE_READ_FD, O_CLOEXEC);
    dup3(STDIN_FILENO, CAPTURE_WRITE_FD, O_CLOEXEC);
}

void capture_open(void)
{
    int ends[2];
    if (!dump || owner == getpid() || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return;
    dup3(ends[0], CAPTURE_READ_FD, O_CLOEXEC);
    dup3(ends[1], CAPTURE_WRITE_FD, O_CLOEXEC);
    close(ends[0]);
    close(ends[1]);
    owner = getpid();
}

static void run_dump(void *context)
{
    (void)context;
    dump();
}

bool capture_log_stack(int priority)
{
    capture_open();
    if (!dump || owner != getpid())
        return false;
    stack_inspect(run_dump, NULL);

    char text[8192];
    ssize_t size = read(CAPTURE_READ_FD, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    /* Python puts a blank line between the stacks of its threads, and writes the main thread's
     * last. */
    char *start = text;
    for (char *gap; (gap = strstr(start, "\n\nThread "));)
        start = gap + 2;
    int frames = 0;
    for (char *line = start, *end; frames < STACK_MAX_FRAMES && (end = strchr(line, '\n'));
         line = end + 1) {
        *end = '\0';
        if (*line == ' ' && !(left_out && strstr(line, left_out))) {
            log_print(priority, "%s", line);
            frames++;
        }
    }
    while (read(CAPTURE_READ_FD, text, sizeof text) > 0)
        continue;
    return frames;
}
