#include "daemon/broker/front/access_log.h"

#include "daemon/broker/container.h"
#include "daemon/broker/policy.h"
#include "daemon/util/log.h"
#include "daemon/util/timestamp.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define GATHER_SECONDS 0.05

enum {
    WORTH_WRITING = 64 << 10,
    MOST_WAITING = 4 << 20,
    LONGEST_FIELD = 8 << 10,
};

static void note_loss(const char *cause)
{
    static uint64_t count;
    if (policy_worth_logging(++count))
        log_print(LOG_WARNING, "lines of an access log were lost: %s (%" PRIu64 " times so far)",
                  cause, count);
}

static void write_lines(struct access_log *log)
{
    ssize_t written = write(log->fd, buffer_bytes(&log->lines), buffer_size(&log->lines));
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        note_loss(strerror(errno));
        written = (ssize_t)buffer_size(&log->lines);
    }
    buffer_consume(&log->lines, written > 0 ? (size_t)written : 0);
    if (buffer_size(&log->lines))
        events_wake_within(&log->timer, GATHER_SECONDS);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    write_lines(CONTAINER_OF(timer, struct access_log, timer));
}

void access_log_reopen(struct access_log *log, const char *path)
{
    if (log->fd) {
        write_lines(log);
        ev_timer_stop(EV_DEFAULT_UC, &log->timer);
        close(log->fd);
        buffer_free(&log->lines);
    }
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0640) : 0;
    if (fd < 0)
        log_print(LOG_ERR, "cannot open the access log %s: %s", path, strerror(errno));
    log->fd = fd < 0 ? 0 : fd;
    ev_init(&log->timer, on_timer);
}

static const char *time_now(void)
{
    static struct timestamp stamp;
    return timestamp_now(&stamp, "%d/%b/%Y:%H:%M:%S %z", localtime_r);
}

/* Nothing that a visitor sends can end the field or the line, or reach a terminal. */
static char *put_quoted(char *at, struct resp_string text)
{
    at = stpcpy(at, text.size ? " \"" : " \"-");
    for (size_t i = 0; i < text.size && i < LONGEST_FIELD; i++) {
        unsigned char byte = (unsigned char)text.bytes[i];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
            at += sprintf(at, "\\x%02X", byte);
        else
            *at++ = (char)byte;
    }
    return stpcpy(at, "\"");
}

void access_log_begin(const struct access_log *log, struct access_entry *entry, const char *client,
                      const struct http_head *head)
{
    static char line[3 * 4 * LONGEST_FIELD + 128];
    if (!log->fd)
        return;
    char *at =
        stpcpy(stpcpy(stpcpy(stpcpy(line, *client ? client : "-"), " - - ["), time_now()), "]");
    at = put_quoted(at, head->line);
    entry->gap = (size_t)(at - line);
    at = put_quoted(at, http_parser_find_header(head, "Referer"));
    at = stpcpy(put_quoted(at, http_parser_find_header(head, "User-Agent")), "\n");
    buffer_truncate(&entry->text, 0);
    if (!buffer_try_append(&entry->text, line, (size_t)(at - line)))
        note_loss("the broker is out of memory");
}

void access_log_end(struct access_log *log, struct access_entry *entry, unsigned status,
                    uint64_t size)
{
    enum { NUMBERS_ROOM = 32 };
    size_t length = buffer_size(&entry->text);
    if (!length)
        return;
    char *start = log->fd && buffer_size(&log->lines) < MOST_WAITING
                      ? buffer_try_reserve(&log->lines, length + NUMBERS_ROOM)
                      : NULL;
    if (start) {
        char *at = mempcpy(start, entry->text.data, entry->gap);
        at += sprintf(at, " %u %" PRIu64, status, size);
        at = mempcpy(at, entry->text.data + entry->gap, length - entry->gap);
        buffer_commit(&log->lines, (size_t)(at - start));
        events_wake_within(&log->timer,
                           buffer_size(&log->lines) < WORTH_WRITING ? GATHER_SECONDS : 0);
    } else if (log->fd) {
        note_loss("its file does not take them");
    }
    buffer_free(&entry->text);
}
