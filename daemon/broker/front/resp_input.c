#include "daemon/broker/front/resp_input.h"

#include "daemon/broker/in_force.h"

#include <stdio.h>

size_t resp_input_measure(struct connection *connection, struct resp_progress *progress,
                          size_t offset, const struct resp_limits *limits)
{
    const struct buffer *input = &connection->inbox.buffer;
    if (buffer_size(input) == offset)
        return 0;
    enum resp_result result =
        resp_measure(progress, buffer_bytes(input) + offset, buffer_size(input) - offset, limits);
    if (result == RESP_COMPLETE) {
        size_t size = progress->size;
        *progress = (struct resp_progress){0};
        return size;
    }
    if (result == RESP_INVALID)
        connection_refuse(connection, REFUSAL_MALFORMED, progress->error);
    else if (connection->peer_is_done)
        connection_refuse(connection, REFUSAL_MALFORMED,
                          "the input ends in the middle of a request");
    return 0;
}

struct resp_limits resp_input_limits(void)
{
    return (struct resp_limits){in_force->max_request, in_force->max_arguments};
}

size_t resp_input_write_refusal(enum refusal refusal, const char *cause, char *text,
                                size_t capacity)
{
    static const char *const starts[] = {
        [REFUSAL_MALFORMED] = "ERR Protocol error:",
        [REFUSAL_CLIENT_LIMIT] = "ERR",
        [REFUSAL_OVERLOADED] = "OVERLOADED",
    };
    if (refusal == REFUSAL_NONE)
        return 0;
    snprintf(text, capacity, "-%s %s\r\n", starts[refusal], cause);
    return strlen(text);
}
