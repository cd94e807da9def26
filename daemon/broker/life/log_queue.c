#include "daemon/broker/life/log_queue.h"

#include "daemon/util/log.h"
#include "ipc/buffer.h"

#include <errno.h>
#include <ev.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

enum { MOST_QUEUED = 4 << 20 };

static struct buffer queue;
static size_t dropped;
static ev_io writable;

/* Standard error is shared with other processes, so it cannot be made non-blocking. But once poll
 * has said yes, this much goes through at once. */
static void write_queue(int patience_ms)
{
    while (buffer_size(&queue) &&
           poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, patience_ms) > 0) {
        size_t size = buffer_size(&queue) < PIPE_BUF ? buffer_size(&queue) : PIPE_BUF;
        ssize_t written = write(STDERR_FILENO, buffer_bytes(&queue), size);
        if (written < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        buffer_consume(&queue, written < 0 ? size : (size_t)written);
    }
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    write_queue(0);
    if (buffer_size(&queue))
        return;
    ev_io_stop(loop, watcher);
    buffer_free(&queue);
    size_t count = dropped;
    dropped = 0;
    if (count)
        log_print(LOG_WARNING, "%zu lines were dropped, since the log was not being read", count);
}

static void add(const char *bytes, size_t size)
{
    if (dropped || buffer_size(&queue) + size > MOST_QUEUED ||
        !buffer_try_append(&queue, bytes, size))
        dropped++;
    if (!ev_is_active(&writable))
        write_queue(0);
    if (buffer_size(&queue) || dropped)
        ev_io_start(EV_DEFAULT_UC, &writable);
}

void log_queue_start(void)
{
    ev_io_init(&writable, on_writable, STDERR_FILENO, EV_WRITE);
    log_write_with(add);
}

void log_queue_finish(void)
{
    write_queue(1000);
}
