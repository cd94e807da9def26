/* A reply as `brood call` prints it. */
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
