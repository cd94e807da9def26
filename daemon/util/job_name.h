/* Job names, which match in any letter case. */
#pragma once

#include "ipc/resp_request.h"

enum { JOB_NAME_MAX = 128 };

/* The commands that the broker answers itself, and that no job may therefore be named after. */
enum reserved {
    RESERVED_NONE,
    RESERVED_AUTH,
    RESERVED_CLIENT,
    RESERVED_COMMAND,
    RESERVED_CONFIG,
    RESERVED_DISCARD,
    RESERVED_ECHO,
    RESERVED_EXEC,
    RESERVED_HELLO,
    RESERVED_INFO,
    RESERVED_MULTI,
    RESERVED_PING,
    RESERVED_QUIT,
    RESERVED_SELECT,
    RESERVED_COUNT,
};

enum reserved job_name_reserved(struct resp_string name);

/* A hash of 16 bits, which is the same in any letter case. */
static inline unsigned job_name_hash(struct resp_string name)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < name.size && i < JOB_NAME_MAX; i++)
        hash = (hash + ((unsigned char)name.bytes[i] | 0x20)) * 0x9e3779b1u;
    return hash >> 16;
}
