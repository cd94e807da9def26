#include "daemon/broker/life/output.h"

#include "daemon/broker/events.h"
#include "daemon/util/log.h"
#include "ipc/buffer.h"
#include "ipc/utf8.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_LINE = LOG_TEXT_PIECE };

#define UNENDED_SECONDS 0.05 /* how long the start of a line waits for the rest */

static int writing_end = -1;
static ev_io reader;
static ev_timer timer;
static struct buffer pending; /* the start of a line, shorter than LONGEST_LINE */

/* Logs `size` bytes as a line, and drops them and the `gap` that follows. */
static void log_line(size_t size, size_t gap)
{
    log_text(LOG_INFO, "output: ", buffer_bytes(&pending), size);
    buffer_consume(&pending, size + gap);
}

/* The rest of a character that is not complete may yet come. */
static void log_whole_characters(void)
{
    size_t size = utf8_whole_size(buffer_bytes(&pending), buffer_size(&pending));
    if (size)
        log_line(size, 0);
}

static bool read_some(void)
{
    size_t room = LONGEST_LINE - buffer_size(&pending);
    char *space = buffer_try_reserve(&pending, room);
    ssize_t size = space ? read(reader.fd, space, room) : 0;
    if (size <= 0)
        return false;
    buffer_commit(&pending, (size_t)size);
    for (const char *end; (end = memchr(buffer_bytes(&pending), '\n', buffer_size(&pending)));)
        log_line((size_t)(end - buffer_bytes(&pending)), 1);
    if (buffer_size(&pending) == LONGEST_LINE)
        log_whole_characters();
    return true;
}

static void read_all(void)
{
    enum { PIPE_SIZE = 64 << 10 };
    for (size_t left = PIPE_SIZE / LONGEST_LINE + 1; left && writing_end >= 0 && read_some();)
        left--;
}

void output_flush(void)
{
    read_all();
    if (buffer_size(&pending))
        log_line(buffer_size(&pending), 0);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)watcher, (void)events;
    read_some();
    ev_timer_stop(loop, &timer);
    if (buffer_size(&pending))
        events_wake_within(&timer, UNENDED_SECONDS);
}

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    read_all();
    log_whole_characters();
}

int output_descriptor(void)
{
    int ends[2];
    if (writing_end >= 0 || pipe2(ends, O_CLOEXEC) < 0)
        return writing_end;
    buffer_reserve(&pending, 4 * LONGEST_LINE);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    ev_io_init(&reader, on_readable, ends[0], EV_READ);
    ev_io_start(EV_DEFAULT_UC, &reader);
    ev_init(&timer, on_timer);
    return writing_end = ends[1];
}
