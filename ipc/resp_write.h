/* Writes RESP values, in the version that the reader speaks. */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

#include <stdbool.h>
#include <stdint.h>

enum { RESP_MAX_DEPTH = 64 }; /* of arrays and maps within each other */

struct resp_writer {
    struct buffer *out;
    bool resp3;
    size_t limit;    /* on the size of `out`; 0 for none */
    bool overflowed; /* a value was left out for `limit`, so what was written is of no use */
    /* Optional. It is offered a large string that is the first value written, with the line that
     * starts it, and returns true if it has sent the value on its way in place of `out`. */
    bool (*divert)(const char *line, size_t line_size, const char *bytes, size_t size);
};

void resp_write_string(struct resp_writer *writer, const char *bytes, size_t size);
void resp_write_text(struct resp_writer *writer, const char *text);
void resp_write_int(struct resp_writer *writer, int64_t value);
/* An integer of any size, from its decimal digits. In RESP2 it is a string. */
void resp_write_big_int(struct resp_writer *writer, const char *digits, size_t size);
void resp_write_null(struct resp_writer *writer);

/* In RESP2 these are a string, and 1 or 0. A double has a decimal point in every locale. */
void resp_write_double(struct resp_writer *writer, double value);
void resp_write_bool(struct resp_writer *writer, bool value);

/* The caller goes on to write `count` values, or `pairs` keys and values. */
void resp_write_array(struct resp_writer *writer, size_t count);
void resp_write_map(struct resp_writer *writer, size_t pairs);

/* A request: an array of the words, which end with NULL. */
void resp_write_words(struct resp_writer *writer, const char *const *words);

/* The reply to PING with these arguments, which the broker and the workers must give alike. */
void resp_write_pong(struct resp_writer *writer, const struct resp_string *args, size_t count);

/* One line each. Control characters become spaces, so that no text can end the reply early, and a
 * very long line is cut. An error's text begins with its kind, such as "ERR ". */
void resp_write_status(struct resp_writer *writer, const char *text);
void resp_write_error(struct resp_writer *writer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
