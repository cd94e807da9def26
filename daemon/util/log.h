/* The log: one line for each message, on standard error, with its priority when that is the
 * journal. Control characters are written as escapes, so no text can forge a line. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <syslog.h>

enum {
    LOG_LINE_MAX = 2048,
    /* What log_text puts on one line. That leaves room for its prefix, and for the pool and the
     * worker that the broker adds. */
    LOG_TEXT_PIECE = LOG_LINE_MAX - 200,
};

/* `priority` is LOG_ERR, LOG_WARNING or LOG_INFO. */
void log_print(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Logs a user's text in full. A long one takes several lines, each of which begins with `prefix`,
 * and a NUL is written as an escape. */
void log_text(int priority, const char *prefix, const char *text, size_t size);

/* A priority that another process has sent, as one of those. */
static inline int log_known_priority(uint64_t priority)
{
    return priority == LOG_ERR || priority == LOG_WARNING ? (int)priority : LOG_INFO;
}

/* From now on this process's messages go to `sink`, unescaped. Masters and workers send theirs to
 * the broker, which alone writes the log. */
void log_redirect(void (*sink)(int priority, const char *text));

/* From now on `write` gets the finished lines, in place of standard error. */
void log_write_with(void (*write)(const char *bytes, size_t size));

/* Draws a progress bar below the log when that is a terminal. A negative `fraction` is unknown; a
 * NULL `label` removes the bar. */
void log_progress(const char *label, double fraction);
