/* Makes the requests of `brood call` from its words and one piece of input, which fills each {} in
 * the arguments. With --split, the fields of that piece fill {1}, {2} and so on. Where no argument
 * has a hole, the piece or its fields follow the arguments. */
#pragma once

#include "daemon/cli/cli.h"
#include "ipc/buffer.h"
#include "ipc/resp_request.h"

struct job_template {
    const struct options *options;
    const char *separator; /* NULL without --split */
    size_t hole_count;
    size_t fields_needed; /* the highest number in a hole */
    struct buffer word, fields;
};

/* False after saying why the words do not suit the options. */
bool job_template_init(struct job_template *job, const struct options *options);
void job_template_free(struct job_template *job);

/* Writes nothing and returns false if the piece has fewer fields than are needed. */
bool job_template_write(struct job_template *job, struct resp_string piece, struct buffer *out);
