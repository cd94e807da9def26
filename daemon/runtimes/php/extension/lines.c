#include "daemon/runtimes/php/extension/lines.h"

#include "ipc/utf8.h"

#include <brood/host.h>
#include <string.h>

static struct {
    size_t size;
    char text[8192];
} unfinished;

void lines_log(brood_level level, const char *prefix, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        const char *line_end = memchr(text, '\n', (size_t)(end - text)) ?: end;
        if (line_end > text)
            brood_host_log(level, prefix, text, (size_t)(line_end - text));
        text = line_end + 1;
    }
}

static void log_unfinished(size_t size)
{
    brood_host_log(BROOD_INFO, "output: ", unfinished.text, size);
    unfinished.size -= size;
    memmove(unfinished.text, unfinished.text + size, unfinished.size);
}

void lines_print(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\n')
            lines_flush();
        else
            unfinished.text[unfinished.size++] = text[i];
        if (unfinished.size == sizeof unfinished.text)
            log_unfinished(utf8_whole_size(unfinished.text, unfinished.size));
    }
}

void lines_flush(void)
{
    if (unfinished.size)
        log_unfinished(unfinished.size);
}
