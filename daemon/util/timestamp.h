/* The time of day as text, for a writer that needs it thousands of times a second. */
#pragma once

#include <time.h>

/* The caller keeps one for each format. It begins as all zeros. */
struct timestamp {
    time_t written_at;
    char text[64];
};

/* Calls strftime only when the second has changed. `split` is gmtime_r or localtime_r. */
__attribute__((format(strftime, 2, 0))) static inline const char *
timestamp_now(struct timestamp *stamp, const char *format, typeof(gmtime_r) *split)
{
    struct tm parts;
    time_t now = time(NULL);
    /* The attribute has each caller's format checked, which gcc does not take into account. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (now != stamp->written_at)
        strftime(stamp->text, sizeof stamp->text, format, split(&now, &parts));
#pragma GCC diagnostic pop
    stamp->written_at = now;
    return stamp->text;
}
