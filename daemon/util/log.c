#include "daemon/util/log.h"

#include "ipc/utf8.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static void (*redirection)(int priority, const char *text);
static bool bar_is_shown;

static void write_at_once(const char *bytes, size_t size)
{
    fwrite(bytes, 1, size, stderr);
}

static void (*writer)(const char *bytes, size_t size) = write_at_once;

void log_write_with(void (*write)(const char *bytes, size_t size))
{
    writer = write;
}

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat file;
    if (!stream || fstat(STDERR_FILENO, &file) < 0)
        return false;
    char identity[48];
    snprintf(identity, sizeof identity, "%llu:%llu", (unsigned long long)file.st_dev,
             (unsigned long long)file.st_ino);
    return strcmp(stream, identity) == 0;
}

/* `at` has room for four bytes for each one of `text`, and a NUL. */
static char *put_escaped(char *at, const char *text)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == 0x7f)
            at += sprintf(at, "\\x%02x", byte);
        else
            *at++ = *text;
    }
    *at = '\0';
    return at;
}

void log_print(int priority, const char *format, ...)
{
    char text[LOG_LINE_MAX];
    va_list arguments;
    va_start(arguments, format);
    utf8_format(text, sizeof text, format, arguments);
    va_end(arguments);
    if (redirection) {
        redirection(priority, text);
        return;
    }

    char line[4 * LOG_LINE_MAX + 32];
    char *at = stpcpy(line, bar_is_shown ? CLEAR_LINE : "");
    bar_is_shown = false;
    if (stderr_is_journal())
        at += sprintf(at, "<%d>", priority);
    else
        at = stpcpy(at, priority == LOG_WARNING ? "brood: warning: " : "brood: ");
    at = put_escaped(at, text);
    *at++ = '\n';
    writer(line, (size_t)(at - line));
}

void log_text(int priority, const char *prefix, const char *text, size_t size)
{
    const char *end = text + size;
    do {
        char piece[LOG_TEXT_PIECE + sizeof "\\x00"], *at = piece;
        for (; text < end && at < piece + LOG_TEXT_PIECE; text++)
            at = *text ? mempcpy(at, text, 1) : stpcpy(at, "\\x00");
        size_t filled = (size_t)(at - piece);
        size_t whole = text < end ? utf8_whole_size(piece, filled) : filled;
        text -= filled - whole;
        log_print(priority, "%s%.*s", prefix, (int)whole, piece);
    } while (text < end);
}

void log_redirect(void (*sink)(int priority, const char *text))
{
    redirection = sink;
}

void log_progress(const char *label, double fraction)
{
    enum { WIDTH = 30 };
    static const char full[WIDTH + 1] = "##############################";
    if (bar_is_shown && !label)
        writer(CLEAR_LINE, strlen(CLEAR_LINE));
    bar_is_shown = label && isatty(STDERR_FILENO);
    if (!bar_is_shown)
        return;

    char cut[40];
    char line[4 * sizeof cut + 64];
    snprintf(cut, sizeof cut, "%s", label);
    char *at = put_escaped(stpcpy(line, CLEAR_LINE), cut);
    if (fraction > 1)
        fraction = 1;
    if (fraction >= 0)
        at +=
            sprintf(at, " [%-*.*s] %3.0f%%", WIDTH, (int)(fraction * WIDTH), full, 100 * fraction);
    else
        at = stpcpy(at, " ...");
    writer(line, (size_t)(at - line));
}
