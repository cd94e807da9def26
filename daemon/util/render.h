/* A reply as `brood call` prints it, and as it leaves over HTTP. */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

enum render_style {
    RENDER_PLAIN, /* each value on a line of its own */
    RENDER_RAW,   /* the bytes of the values and nothing else */
    RENDER_LINE,  /* one line: tabs between values, and their own tabs and line ends escaped */
    RENDER_JSON,  /* one line; an error is {"error": TEXT}, and what is not UTF-8 {"hex": DIGITS} */
};

/* `reply` is one whole value. */
void render_reply(struct buffer *out, struct resp_string reply, enum render_style style);

enum { RENDER_LONGEST_ERROR = 4200, RENDER_ERROR_ROOM = 6 * RENDER_LONGEST_ERROR + 32 };

/* {"error": TEXT} and a line end. Up to that length of text, it needs no more than that room. */
void render_error(struct buffer *out, const char *text);
