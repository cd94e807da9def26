/* `brood call`: makes jobs of its words and its input, and prints their replies in order. */
#include "daemon/cli/cli.h"
#include "daemon/cli/job_template.h"
#include "daemon/cli/link.h"
#include "daemon/util/log.h"
#include "daemon/util/render.h"
#include "ipc/frame.h"
#include "ipc/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    MAX_UNANSWERED = 16384, /* enough to keep every worker busy */
    MAX_KEPT = 256 << 20,   /* bytes of unanswered jobs, which may have to be sent again */
};

/* Why a line was not sent: an errno, or one of these. */
enum { TOO_FEW_FIELDS = -1, NOT_A_FILE = -2, HAS_NUL = -3 };

/* An unanswered line. Its bytes follow. */
struct pending_line {
    size_t size;
    int fault; /* 0 if it was sent */
};

struct call {
    const struct options *options;
    enum render_style style;
    struct link link;
    struct job_template job;
    struct buffer input, output;
    size_t searched;  /* how much of the input is known to have no line end */
    bool wants_input; /* there is no whole line in it */
    bool is_input_over;
    bool skips_line;       /* until its end, having refused its start */
    bool keeps_lines;      /* lines are echoed, or can fail without being sent */
    struct buffer pending; /* a struct pending_line for each unanswered line */
    uint64_t sent, answered;
    bool has_failed;
};

static int queue_job(struct call *call, struct resp_string piece)
{
    if (!job_template_write(&call->job, piece, &call->link.out))
        return TOO_FEW_FIELDS;
    link_end_request(&call->link);
    return 0;
}

static int queue_job_with_file(struct call *call, struct resp_string line)
{
    char path[PATH_MAX];
    if (line.size >= sizeof path)
        return ENAMETOOLONG;
    if (memchr(line.bytes, '\0', line.size))
        return HAS_NUL;
    *(char *)mempcpy(path, line.bytes, line.size) = '\0';
    /* Merely opening a device or a FIFO can block, or have an effect. */
    struct stat status;
    if (stat(path, &status) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : NOT_A_FILE;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0)
        return errno;
    job_template_write(&call->job, (struct resp_string){"{}", 2}, &call->link.out);
    link_end_request_with(&call->link, file);
    return 0;
}

static void count_line(struct call *call, struct resp_string line, int fault)
{
    call->sent++;
    if (!call->keeps_lines)
        return;
    buffer_append(&call->pending, &(struct pending_line){line.size, fault},
                  sizeof(struct pending_line));
    buffer_append(&call->pending, line.bytes, line.size);
}

/* Returns how many bytes it has read, or -1. */
static ssize_t read_input(struct call *call, int fd, const char *name)
{
    ssize_t size = fd < 0 ? -1 : read(fd, buffer_reserve(&call->input, READ_SIZE), READ_SIZE);
    if (size < 0) {
        log_print(LOG_ERR, "cannot read %s: %s", name, strerror(errno));
        return -1;
    }
    buffer_commit(&call->input, (size_t)size);
    if (call->options->lines || buffer_size(&call->input) <= FRAME_MAX_SIZE)
        return size;
    log_print(LOG_ERR, "%s gives an argument of over 1 GiB, which no daemon takes", name);
    return -1;
}

static bool queue_file(struct call *call, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size;
    while ((size = read_input(call, fd, is_stdin ? "standard input" : path)) > 0)
        continue;
    if (size == 0)
        queue_job(call, (struct resp_string){call->input.data, buffer_size(&call->input)});
    call->sent++;
    return size == 0;
}

static void queue_line(struct call *call, struct resp_string line)
{
    if (call->skips_line) {
        call->skips_line = false;
        return;
    }
    size_t mark = call->sent ? 0 : utf8_mark_size(line.bytes, line.size);
    line = (struct resp_string){line.bytes + mark, line.size - mark};
    line.size -= line.size && line.bytes[line.size - 1] == '\r';
    count_line(call, line,
               call->options->files ? queue_job_with_file(call, line) : queue_job(call, line));
}

/* No daemon takes a line of this size. The size alone is sent, so that the refusal comes in its
 * turn. */
static void skip_line(struct call *call)
{
    if (!call->options->files) {
        buffer_printf(&call->link.out, "*1\r\n$%zu\r\n", buffer_size(&call->input));
        link_end_request(&call->link);
    }
    count_line(call, (struct resp_string){"", 0}, call->options->files ? ENAMETOOLONG : 0);
    call->skips_line = true;
}

/* Queues the whole lines of the input, and at its end the unended one. A file waits until the one
 * before it has left. */
static void queue_lines(struct call *call)
{
    if (call->wants_input)
        return;
    const char *start = buffer_bytes(&call->input), *line = start, *at = start + call->searched;
    const char *end = start + buffer_size(&call->input);
    while (at && (!call->options->files || link_is_flushed(&call->link))) {
        at = memchr(at, '\n', (size_t)(end - at));
        if (!at && !(call->is_input_over && line < end))
            break;
        queue_line(call, (struct resp_string){line, (size_t)((at ?: end) - line)});
        line = at ? ++at : end;
    }
    buffer_consume(&call->input, (size_t)(line - start));
    call->wants_input = !at;
    if (!at && buffer_size(&call->input) > FRAME_MAX_SIZE)
        skip_line(call);
    if (!at && call->skips_line)
        buffer_free(&call->input);
    call->searched = at ? 0 : buffer_size(&call->input);
}

static struct pending_line first_pending(const struct call *call)
{
    struct pending_line line = {0};
    if (buffer_size(&call->pending))
        memcpy(&line, buffer_bytes(&call->pending), sizeof line);
    return line;
}

static void report_failure(struct call *call, struct resp_string reply)
{
    call->has_failed = true;
    char place[PATH_MAX + 32] = "";
    if (call->options->lines)
        snprintf(place, sizeof place, "line %" PRIu64 ": ", call->answered);
    size_t used = strlen(place), size = first_pending(call).size;
    if (call->options->files)
        snprintf(place + used, sizeof place - used,
                 "%.*s: ", (int)(size < PATH_MAX ? size : PATH_MAX),
                 buffer_bytes(&call->pending) + sizeof(struct pending_line));
    fprintf(stderr, "%s%.*s\n", place, (int)reply.size - 3, reply.bytes + 1);
}

static void print_reply(struct call *call, struct resp_string reply)
{
    call->answered++;
    if (call->options->echo && buffer_size(&call->pending)) {
        buffer_append(&call->output, buffer_bytes(&call->pending) + sizeof(struct pending_line),
                      first_pending(call).size);
        buffer_append(&call->output, "\t", 1);
    }
    if (*reply.bytes != '-' || call->style == RENDER_JSON)
        render_reply(&call->output, reply, call->style);
    else if (call->style == RENDER_LINE)
        buffer_append(&call->output, "\n", 1);
    if (*reply.bytes == '-')
        report_failure(call, reply);
    if (buffer_size(&call->pending))
        buffer_consume(&call->pending, sizeof(struct pending_line) + first_pending(call).size);
}

/* Answers the lines that were not sent, once their turn has come. */
static void print_faults(struct call *call)
{
    for (int fault; (fault = first_pending(call).fault);) {
        char text[160];
        if (fault == TOO_FEW_FIELDS)
            snprintf(text, sizeof text, "-ERR the line has no field %zu\r\n",
                     call->job.fields_needed);
        else
            snprintf(text, sizeof text, "-ERR cannot open the file: %s\r\n",
                     fault == NOT_A_FILE ? "it is not a regular file"
                     : fault == HAS_NUL  ? "its name has a NUL; give one name on each line"
                                         : strerror(fault));
        print_reply(call, (struct resp_string){text, strlen(text)});
    }
}

static bool print_replies(struct call *call)
{
    print_faults(call);
    for (struct resp_string reply; link_take(&call->link, &reply); print_faults(call))
        print_reply(call, reply);
    size_t printed = buffer_size(&call->output);
    if (printed && (fwrite(call->output.data, 1, printed, stdout) < printed || fflush(stdout)))
        return false;
    buffer_truncate(&call->output, 0);
    return true;
}

static bool connect_to_pool(const struct options *options, struct link *link)
{
    const char *path = options->socket;
    if (!path && !options->has_config && !options->pool)
        path = getenv("BROOD_SOCKET");
    char *configured = path ? NULL : cli_pool_socket(options, true);
    bool is_open = (path || configured) && link_open(link, path ?: configured);
    free(configured);
    return is_open;
}

static bool set_mode(struct link *link, const char *command, const char *mode)
{
    struct resp_string reply;
    link_queue(link, (const char *const[]){command, mode, NULL});
    if (!link_await(link, &reply))
        return false;
    if (*reply.bytes == '-')
        fprintf(stderr, "%.*s\n", (int)reply.size - 3, reply.bytes + 1);
    return *reply.bytes != '-';
}

static bool open_link(const struct options *options, struct link *link)
{
    if (!connect_to_pool(options, link))
        return false;
    /* RESP3 tells maps, booleans and doubles from arrays, integers and strings. */
    if ((!options->json || set_mode(link, "HELLO", "3")) &&
        (!options->files || set_mode(link, "CLIENT", "FILES")))
        return true;
    link_close(link);
    return false;
}

/* The daemon closes the connection after a line that is too large, and has run none behind it. */
static int reconnect(struct call *call)
{
    struct link fresh;
    if (!open_link(call->options, &fresh))
        return -1;
    link_resume(&call->link, &fresh);
    return 0;
}

/* Input is read and output written as each comes, so that it also works as a co-process. */
static bool converse(struct call *call)
{
    while (!call->is_input_over || !call->wants_input || call->answered < call->sent) {
        bool reads = !call->is_input_over && call->wants_input &&
                     call->sent - call->answered < MAX_UNANSWERED &&
                     call->link.ended - call->link.sent < (size_t)16 * READ_SIZE &&
                     call->link.ended + buffer_size(&call->pending) < MAX_KEPT;
        int ready = link_exchange(&call->link, reads ? STDIN_FILENO : -1);
        if (ready == LINK_REFUSED)
            ready = reconnect(call);
        ssize_t size = ready > 0 ? read_input(call, STDIN_FILENO, "standard input") : ready;
        if (size < 0)
            return false;
        if (ready) {
            call->wants_input = false;
            call->is_input_over = size == 0;
        }
        queue_lines(call);
        if (!print_replies(call))
            return false;
    }
    return true;
}

int cli_call(const struct options *options)
{
    struct call call = {.options = options,
                        .style = options->lines ? RENDER_LINE : RENDER_PLAIN,
                        .wants_input = true,
                        .is_input_over = !options->lines,
                        .keeps_lines = options->echo || options->files || options->split};
    if (options->json || options->raw)
        call.style = options->json ? RENDER_JSON : RENDER_RAW;
    if (!job_template_init(&call.job, options))
        return CLI_USAGE;
    if (!open_link(options, &call.link))
        return 1;

    bool succeeded = true;
    if (options->file) {
        succeeded = queue_file(&call, options->file);
    } else if (!options->lines) {
        link_queue(&call.link, options->list ? (const char *const[]){"brood.jobs", NULL}
                                             : (const char *const *)options->words);
        call.sent++;
    }
    succeeded = succeeded && converse(&call);

    link_close(&call.link);
    buffer_free(&call.input);
    buffer_free(&call.output);
    buffer_free(&call.pending);
    job_template_free(&call.job);
    return !succeeded || call.has_failed;
}
