#include "daemon/util/job_name.h"

/* The names are in alphabetical order, which lets the search below stop early. */
static const char reserved[RESERVED_COUNT][8] = {
    [RESERVED_AUTH] = "auth",     [RESERVED_CLIENT] = "client",   [RESERVED_COMMAND] = "command",
    [RESERVED_CONFIG] = "config", [RESERVED_DISCARD] = "discard", [RESERVED_ECHO] = "echo",
    [RESERVED_EXEC] = "exec",     [RESERVED_HELLO] = "hello",     [RESERVED_INFO] = "info",
    [RESERVED_MULTI] = "multi",   [RESERVED_PING] = "ping",       [RESERVED_QUIT] = "quit",
    [RESERVED_SELECT] = "select",
};

enum reserved job_name_reserved(struct resp_string name)
{
    if (name.size < 4 || name.size >= sizeof *reserved)
        return RESERVED_NONE;
    int first = name.bytes[0] | 0x20, second = name.bytes[1] | 0x20;
    for (enum reserved i = RESERVED_NONE + 1; i < RESERVED_COUNT && reserved[i][0] <= first; i++)
        if (reserved[i][0] == first && reserved[i][1] == second && resp_is(name, reserved[i]))
            return i;
    return RESERVED_NONE;
}
