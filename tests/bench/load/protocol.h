/* The client's side of each protocol that the benchmarks speak. */
#pragma once

#include "ipc/buffer.h"

#include <stdbool.h>
#include <sys/types.h>

/* Within the bytes that a reply was parsed from. */
struct protocol_reply {
    const char *body;
    size_t size;
    bool failed; /* the server says so */
    /* How far a parser has come in a reply that is not yet whole; zeros before it begins. */
    size_t parsed, values_left;
};

struct protocol {
    const char *name;
    const char *greeting; /* a request to make on connecting, or NULL */

    /* `words` ends with NULL and has at least one word. */
    void (*encode)(struct buffer *out, char **words);

    /* Returns the length of the first reply in `bytes`, or 0 while a part of it is missing. */
    size_t (*parse)(const char *bytes, size_t size, struct protocol_reply *reply);
};

/* NULL for an unknown name. */
const struct protocol *protocol_find(const char *name);
