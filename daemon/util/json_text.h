/* Reads and writes JSON without building a tree of it, for the paths that every job or row takes.
 * Jansson would allocate for each value, and would neither keep a number's text nor take the NaN
 * and Infinity that Python writes. */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

/* at <= end, and *end is a NUL or a line ending. After a failure, `at` is where `fault` lies. */
struct json_text_reader {
    const char *at, *end;
    /* Where a string with escapes is decoded to. That never lengthens it, so this may be `at`. */
    char *room;
    /* Takes NaN and Infinity, and makes U+FFFD of an escape for half of a surrogate pair. */
    bool is_lenient;
    unsigned depth;
    const char *fault;
};

/* Moves past white space. If `wanted` is next, it moves past that and further white space too. */
bool json_text_take(struct json_text_reader *reader, char wanted);

/* Checks the value at `at` and moves past it. A string is given decoded, and any other value as it
 * is written. */
bool json_text_read(struct json_text_reader *reader, struct resp_string *value);

/* The same for a member's name and the colon after it. */
bool json_text_read_name(struct json_text_reader *reader, struct resp_string *name);

/* Appends `text` as a JSON string. If it is not UTF-8, this appends nothing and returns false. */
bool json_text_quote(struct buffer *out, struct resp_string text);
