/* Gearman's packets: a magic word, a type, a size, then arguments with a NUL between them. */
#pragma once

#include "ipc/buffer.h"

#include <arpa/inet.h>
#include <stdint.h>

enum gearman_type {
    GEARMAN_CAN_DO = 1,
    GEARMAN_PRE_SLEEP = 4,
    GEARMAN_NOOP = 6,
    GEARMAN_SUBMIT_JOB = 7,
    GEARMAN_JOB_CREATED = 8,
    GEARMAN_GRAB_JOB = 9,
    GEARMAN_NO_JOB = 10,
    GEARMAN_JOB_ASSIGN = 11,
    GEARMAN_WORK_COMPLETE = 13,
};

struct gearman_packet {
    uint32_t type;
    const char *data;
    size_t size;
};

/* `arguments` ends with NULL. */
static inline void gearman_write(struct buffer *out, enum gearman_type type,
                                 const char *const *arguments)
{
    size_t size = 0;
    for (size_t i = 0; arguments[i]; i++)
        size += strlen(arguments[i]) + (arguments[i + 1] != NULL);
    uint32_t header[] = {htonl(type), htonl((uint32_t)size)};
    buffer_append(out, "\0REQ", 4);
    buffer_append(out, header, sizeof header);
    for (size_t i = 0; arguments[i]; i++)
        buffer_append(out, arguments[i], strlen(arguments[i]) + (arguments[i + 1] != NULL));
}

/* Returns the length of the first packet, or 0 while a part of it is missing. */
static inline size_t gearman_read(const char *bytes, size_t size, struct gearman_packet *packet)
{
    uint32_t header[3];
    if (size < sizeof header)
        return 0;
    memcpy(header, bytes, sizeof header);
    *packet = (struct gearman_packet){ntohl(header[1]), bytes + sizeof header, ntohl(header[2])};
    return size - sizeof header < packet->size ? 0 : sizeof header + packet->size;
}
