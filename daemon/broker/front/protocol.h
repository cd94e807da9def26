/* What a protocol adds to a connection. The socket, the buffers, the limits, the drain and the
 * order of replies are the same for all; a protocol reads requests, and writes replies and
 * refusals.
 *
 * resp_session.c and http_session.c are the examples. life/pool.c chooses the protocol of a pool's
 * endpoint.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

struct connection;

/* Where a call of `admit` has left the input. */
enum input_state {
    INPUT_EXHAUSTED,  /* there is no whole request in it */
    INPUT_UNFINISHED, /* nor is there, and the client has begun something that more must complete */
    INPUT_LEFT,       /* there may be: the connection had no room */
};

/* Why a connection takes no more requests. */
enum refusal {
    REFUSAL_NONE, /* the client asked to close */
    REFUSAL_MALFORMED,
    REFUSAL_CLIENT_LIMIT,
    REFUSAL_OVERLOADED,
};

struct protocol {
    /* Of its session: a struct that starts with a struct connection. The rest starts as zeros. */
    size_t session_size;

    /* Whether a request waits until the reply to the one before it has mostly left. */
    bool is_serial;

    /* Makes requests (request.h) of the input, while pressure_admits_request. */
    enum input_state (*admit)(struct connection *connection);

    /* The connection is being refused. Returns how many bytes of the input must still be admitted,
     * since a reply that depends on them has begun. */
    size_t (*give_up_input)(struct connection *connection);

    /* Puts the last words to a refused client into `text`, and returns their size. */
    size_t (*write_refusal)(enum refusal refusal, const char *cause, char *text, size_t capacity);

    /* Optional. While the inbox is empty, the first may name room for the next bytes, or give a
     * size of 0. Those that are read there go to the second, and never pass through the inbox. */
    struct iovec (*lend_room)(struct connection *connection);
    void (*take_input)(struct connection *connection, const char *bytes, size_t size);

    /* Optional. Acts on a client that is overdue, and returns the seconds until one could be. */
    double (*enforce_deadlines)(struct connection *connection);

    /* Optional. Frees what the session holds, once the connection is closed and has no job. */
    void (*release)(struct connection *connection);
};
