/* A command's connection to a daemon. Each call that fails has said why. */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

struct link {
    int fd;
    struct buffer out, in; /* requests to send, and replies to take */
    struct resp_progress progress;
    size_t taken; /* the size of the reply that link_take last gave */
};

bool link_open(struct link *link, const char *path);
void link_close(struct link *link);

/* Queues a request of C strings, which end with NULL. */
void link_queue(struct link *link, const char *const *words);

/* Sends and receives what it can, after waiting for the socket or for `also`, a descriptor to read
 * or -1. Returns whether `also` is ready (1) or not (0), or -1 when the connection has failed. */
int link_exchange(struct link *link, int also);

/* The next whole reply, if one has arrived. It lasts until the next call on the link. */
bool link_take(struct link *link, struct resp_string *reply);

/* Exchanges until there is one. */
bool link_await(struct link *link, struct resp_string *reply);
