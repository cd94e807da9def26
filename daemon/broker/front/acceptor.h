/* Accepts connections on one listening socket, and turns away those that there is no room for. */
#pragma once

#include "daemon/broker/front/connection.h"

struct acceptor {
    struct endpoint *endpoint; /* NULL while it is closed */
    ev_io watcher;
    ev_timer pause;
    bool is_private;
};

/* Sets a descriptor aside, with which to say no when there is none left. */
void acceptor_reserve_descriptor(void);

void acceptor_init(struct acceptor *acceptor, int fd);
void acceptor_open(struct acceptor *acceptor, struct endpoint *endpoint);

/* Opens a control socket that no file's mode guards, to the daemon's user and root alone. */
void acceptor_open_private(struct acceptor *acceptor, struct endpoint *endpoint);

/* The descriptor stays open. With `let_in`, those who have already connected to a pool are accepted
 * first. */
void acceptor_close(struct acceptor *acceptor, bool let_in);
