#include "daemon/cli/cli.h"
#include "daemon/cli/link.h"
#include "daemon/util/log.h"
#include "daemon/util/render.h"
#include "ipc/frame.h"
#include "ipc/resp_write.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    MAX_UNANSWERED = 16384, /* enough to keep every worker busy */
    MAX_KEPT = 256 << 20,   /* bytes of unanswered jobs, which may have to be sent again */
};

struct call {
    const struct options *options;
    enum render_style style;
    struct link link;
    struct buffer input, output, word;
    bool has_hole;   /* some argument has a {} */
    bool skips_line; /* until its end, having refused its start */
    uint64_t sent, answered;
    bool has_failed;
};

/* On such short text, strstr would take a tenth of the time that a line costs. */
static const char *find_hole(const char *pattern)
{
    while ((pattern = strchr(pattern, '{')) && pattern[1] != '}')
        pattern++;
    return pattern;
}

static void write_filled(struct call *call, const char *pattern, struct resp_string filling)
{
    struct buffer *word = &call->word;
    buffer_truncate(word, 0);
    for (const char *hole; (hole = find_hole(pattern)); pattern = hole + 2) {
        buffer_append(word, pattern, (size_t)(hole - pattern));
        buffer_append(word, filling.bytes, filling.size);
    }
    buffer_append(word, pattern, strlen(pattern));
    resp_write_string(&(struct resp_writer){.out = &call->link.out}, word->data, buffer_size(word));
}

static void queue_job(struct call *call, struct resp_string filling)
{
    const struct options *options = call->options;
    struct resp_writer writer = {.out = &call->link.out};
    resp_write_array(&writer, options->word_count + !call->has_hole);
    resp_write_text(&writer, options->words[0]);
    for (size_t i = 1; i < options->word_count; i++)
        write_filled(call, options->words[i], filling);
    if (!call->has_hole)
        resp_write_string(&writer, filling.bytes, filling.size);
    link_end_request(&call->link);
    call->sent++;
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
    return size == 0;
}

static void queue_line(struct call *call, struct resp_string line)
{
    static const char bom[] = "\xef\xbb\xbf";
    if (call->skips_line) {
        call->skips_line = false;
        return;
    }
    if (!call->sent && line.size >= 3 && memcmp(line.bytes, bom, 3) == 0)
        line = (struct resp_string){line.bytes + 3, line.size - 3};
    line.size -= line.size && line.bytes[line.size - 1] == '\r';
    queue_job(call, line);
}

/* No daemon takes a line of this size. The size alone is sent, so that the refusal comes in its
 * turn. */
static void skip_line(struct call *call)
{
    buffer_printf(&call->link.out, "*1\r\n$%zu\r\n", buffer_size(&call->input));
    link_end_request(&call->link);
    call->sent++;
    call->skips_line = true;
}

/* Queues the whole lines among the last `fresh` bytes of input; with none fresh, the unended one.
 */
static void queue_lines(struct call *call, size_t fresh)
{
    const char *start = buffer_bytes(&call->input), *line = start;
    const char *end = start + buffer_size(&call->input);
    for (const char *at = end - fresh; (at = memchr(at, '\n', (size_t)(end - at))); line = ++at)
        queue_line(call, (struct resp_string){line, (size_t)(at - line)});
    if (!fresh && line < end)
        queue_line(call, (struct resp_string){line, (size_t)(end - line)});
    buffer_consume(&call->input, (size_t)(line - start));
    if (buffer_size(&call->input) > FRAME_MAX_SIZE)
        skip_line(call);
    if (call->skips_line)
        buffer_free(&call->input);
}

static void print_reply(struct call *call, struct resp_string reply)
{
    call->answered++;
    if (*reply.bytes != '-' || call->style == RENDER_JSON)
        render_reply(&call->output, reply, call->style);
    else if (call->style == RENDER_LINE)
        buffer_append(&call->output, "\n", 1);
    if (*reply.bytes != '-')
        return;
    call->has_failed = true;
    if (call->options->lines)
        fprintf(stderr, "line %" PRIu64 ": %.*s\n", call->answered, (int)reply.size - 3,
                reply.bytes + 1);
    else
        fprintf(stderr, "%.*s\n", (int)reply.size - 3, reply.bytes + 1);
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

/* RESP3 tells maps, booleans and doubles from arrays, integers and strings. */
static bool switch_to_resp3(struct link *link)
{
    struct resp_string reply;
    link_queue(link, (const char *const[]){"HELLO", "3", NULL});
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
    if (!options->json || switch_to_resp3(link))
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
static bool converse(struct call *call, bool has_lines)
{
    while (has_lines || call->answered < call->sent) {
        bool wants_lines = has_lines && call->sent - call->answered < MAX_UNANSWERED &&
                           call->link.ended - call->link.sent < (size_t)16 * READ_SIZE &&
                           call->link.ended < MAX_KEPT;
        int ready = link_exchange(&call->link, wants_lines ? STDIN_FILENO : -1);
        if (ready == LINK_REFUSED)
            ready = reconnect(call);
        ssize_t size = ready > 0 ? read_input(call, STDIN_FILENO, "standard input") : ready;
        if (size < 0)
            return false;
        if (ready) {
            queue_lines(call, (size_t)size);
            has_lines = size > 0;
        }
        for (struct resp_string reply; link_take(&call->link, &reply);)
            print_reply(call, reply);
        size_t printed = buffer_size(&call->output);
        if (printed && (fwrite(call->output.data, 1, printed, stdout) < printed || fflush(stdout)))
            return false;
        buffer_truncate(&call->output, 0);
    }
    return true;
}

int cli_call(const struct options *options)
{
    struct call call = {.options = options, .style = options->lines ? RENDER_LINE : RENDER_PLAIN};
    if (options->json || options->raw)
        call.style = options->json ? RENDER_JSON : RENDER_RAW;
    for (size_t i = 1; i < options->word_count; i++)
        call.has_hole |= find_hole(options->words[i]) != NULL;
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
    succeeded = succeeded && converse(&call, options->lines);

    link_close(&call.link);
    buffer_free(&call.input);
    buffer_free(&call.output);
    buffer_free(&call.word);
    return !succeeded || call.has_failed;
}
