/* A table's file as a moving window of UTF-8 text, and the first fault found in it.
 *
 * The window holds whole lines only: unless it is empty, its last byte is CR or LF. It has no NUL.
 */
#pragma once

#include "conf/conf.h"
#include "daemon/runtimes/table/origin.h"
#include "daemon/runtimes/table/text.h"
#include "daemon/util/log.h"

#include <iconv.h>

struct input {
    const char *at, *end; /* the window */
    size_t line;          /* of `at` */
    bool finished;        /* the window ends where the file does, or at a fault */
    bool tabs_separate;   /* so a tab before a comment's marker is no indentation */
    char fault[LOG_LINE_MAX];

    const struct conf_table *conf;
    struct origin origin;
    iconv_t decoder;
    struct buffer raw, text;
};

/* Call input_close whatever this returns. */
bool input_open(struct input *input, const struct conf_table *conf);
void input_close(struct input *input);

/* Fails if the file has been written to since it was opened. That replaces any other fault, of
 * which it is the likely cause. */
bool input_check_unchanged(struct input *input);

/* Whether the line ending at `ending` is not in the file, whose last line stops without one. */
static inline bool input_is_unended(const struct input *input, const char *ending)
{
    return input->finished && ending + 1 == input->end;
}

/* Makes the window longer, and may move it. Returns false at the end of the file, after a fault,
 * and when the window is already longer than any row may be. */
bool input_extend(struct input *input);

/* Moves past blank lines and comments. Returns false when no other line is left. */
bool input_find_line(struct input *input);

/* The line at the window's start, without its ending. */
struct resp_string input_line(const struct input *input);

/* Moves past the line ending at `ending`, which is `lines` lines below the window's start. */
void input_advance(struct input *input, const char *ending, size_t lines);

/* Whether the window has `prefix` at `at`. That may be NULL, but may not hold a line ending. */
bool input_begins(const char *at, const char *prefix);

/* How many lines end within `text`. */
size_t input_count_lines(struct resp_string text);

/* Records "path:line: cause" unless there is a fault already, and returns false. */
bool input_fail(struct input *input, size_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
