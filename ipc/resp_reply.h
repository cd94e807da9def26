/* Reads replies: the RESP2 and RESP3 values that resp_write.h writes. */
#pragma once

#include "ipc/resp_request.h"

struct resp_token {
    char type;               /* RESP's type byte; '_' also for RESP2's null */
    struct resp_string text; /* of a string, error, number or boolean */
    size_t children;         /* the values that follow and belong to it: two for a map's pair */
};

/* Reads the token at *at and, when it is complete, moves past it. */
enum resp_result resp_read_token(const char **at, const char *end, struct resp_token *token);

/* Finds where the value that starts at `bytes` ends, as resp_measure does for a request. */
enum resp_result resp_measure_reply(struct resp_progress *progress, const char *bytes, size_t size);
