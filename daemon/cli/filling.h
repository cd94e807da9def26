/* Makes the requests of `brood call` from its words and one piece of input, which fills each {} in
 * the arguments. With --split, the fields of that piece fill {1}, {2} and so on. Where no argument
 * has a hole, the piece or its fields follow the arguments. */
#pragma once

#include "daemon/cli/cli.h"
#include "ipc/buffer.h"
#include "ipc/resp_request.h"

struct filling {
    const struct options *options;
    const char *separator; /* NULL without --split */
    size_t hole_count;
    size_t fields_needed; /* the highest number in a hole */
    struct buffer word, fields;
};

/* False after saying why the words do not suit the options. */
bool filling_init(struct filling *filling, const struct options *options);
void filling_free(struct filling *filling);

/* Writes nothing and returns false if the piece has fewer fields than are needed. */
bool filling_write(struct filling *filling, struct resp_string piece, struct buffer *out);
