/* A command's connection to a daemon. It sends requests and receives replies at the same time, and
 * keeps each request until it has been answered. A call that fails has logged the cause. */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

struct link {
    int fd;
    struct buffer out, in; /* the unanswered requests, and replies to take */
    struct buffer sizes;   /* of each request in `out` */
    size_t ended, sent;    /* how much of `out` is whole requests, and how much has been sent */
    int file;              /* to go with the first unsent byte, or -1 */
    bool sends_files;
    bool was_refused; /* the last reply says that the daemon reads no further */
    struct resp_progress progress;
    size_t taken; /* the size of the reply that link_take last gave */
};

/* A link over a socket that is connected already. It takes the descriptor over. */
struct link link_around(int fd);

bool link_open(struct link *link, const char *path);
void link_close(struct link *link);

/* Queues a request of C strings, which end with NULL. */
void link_queue(struct link *link, const char *const *words);

/* Ends a request that the caller has written to `out`. */
void link_end_request(struct link *link);

/* The same for one that has a file, which it takes over, and starts to send. Only while
 * link_is_flushed, so that a command has one file open at a time. */
void link_end_request_with(struct link *link, int file);

static inline bool link_is_flushed(const struct link *link)
{
    return link->sent == link->ended;
}

/* Goes on with the connection of `fresh`, which it takes over, and sends it every unanswered
 * request. Only after LINK_REFUSED is it certain that none of them has run. */
void link_resume(struct link *link, struct link *fresh);

/* The daemon has hung up after refusing a request. This alone has not been reported. */
enum { LINK_REFUSED = -2 };

/* Sends and receives what it can, after waiting for the socket or for `also`, a descriptor to read
 * or -1. Returns whether `also` is ready (1) or not (0), -1 when the connection has failed, or
 * LINK_REFUSED. */
int link_exchange(struct link *link, int also);

/* The next whole reply, if one has arrived. It lasts until the next call on the link. */
bool link_take(struct link *link, struct resp_string *reply);

/* Exchanges until there is one. */
bool link_await(struct link *link, struct resp_string *reply);
