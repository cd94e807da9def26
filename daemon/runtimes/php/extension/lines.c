#include "daemon/runtimes/php/extension/lines.h"

#include <string.h>

enum { LONGEST = 1900 };

static struct {
    size_t size;
    char text[LONGEST];
} unfinished;

static void log_line(brood_level level, const char *prefix, const char *text, size_t size)
{
    char line[LONGEST];
    for (size_t i = 0; i < size; i++)
        line[i] = (char)(text[i] ?: ' ');
    brood_log(level, "%s%.*s", prefix, (int)size, line);
}

void lines_log(brood_level level, const char *prefix, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        size_t most = end - text < LONGEST ? (size_t)(end - text) : LONGEST;
        const char *newline = memchr(text, '\n', most);
        size_t length = newline ? (size_t)(newline - text) : most;
        if (length)
            log_line(level, prefix, text, length);
        text += length + (newline != NULL);
    }
}

void lines_print(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\n' || unfinished.size == LONGEST)
            lines_flush();
        if (text[i] != '\n')
            unfinished.text[unfinished.size++] = text[i];
    }
}

void lines_flush(void)
{
    if (!unfinished.size)
        return;
    log_line(BROOD_INFO, "output: ", unfinished.text, unfinished.size);
    unfinished.size = 0;
}
