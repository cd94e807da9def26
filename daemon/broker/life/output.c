#include "daemon/broker/life/output.h"

#include "daemon/broker/events.h"
#include "daemon/util/log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define UNENDED_SECONDS 0.05 /* how long the start of a line waits for the rest */

static int writing_end = -1;
static ev_io reader;
static ev_timer timer;
static char pending[LOG_LINE_MAX - 16];
static size_t pending_size;

/* Logs `size` bytes as a line, and drops them and the `gap` that follows. */
static void log_line(size_t size, size_t gap)
{
    log_print(LOG_INFO, "output: %.*s", (int)size, pending);
    pending_size -= size + gap;
    memmove(pending, pending + size + gap, pending_size);
}

static bool read_some(void)
{
    ssize_t size = read(reader.fd, pending + pending_size, sizeof pending - pending_size);
    if (size <= 0)
        return false;
    pending_size += (size_t)size;
    for (const char *end; (end = memchr(pending, '\n', pending_size));)
        log_line((size_t)(end - pending), 1);
    if (pending_size == sizeof pending)
        log_line(pending_size, 0);
    return true;
}

void output_flush(void)
{
    enum { PIPE_SIZE = 64 << 10 };
    for (size_t left = PIPE_SIZE / sizeof pending + 1; left && writing_end >= 0 && read_some();)
        left--;
    if (pending_size)
        log_line(pending_size, 0);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)watcher, (void)events;
    read_some();
    ev_timer_stop(loop, &timer);
    if (pending_size)
        events_wake_within(&timer, UNENDED_SECONDS);
}

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    output_flush();
}

int output_descriptor(void)
{
    int ends[2];
    if (writing_end >= 0 || pipe2(ends, O_CLOEXEC) < 0)
        return writing_end;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    ev_io_init(&reader, on_readable, ends[0], EV_READ);
    ev_io_start(EV_DEFAULT_UC, &reader);
    ev_init(&timer, on_timer);
    return writing_end = ends[1];
}
