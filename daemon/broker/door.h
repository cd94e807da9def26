/* Accepts connections on one listening socket, and turns away those that there is no room for. */
#pragma once

#include "daemon/broker/pool.h"

struct door {
    struct pool *pool; /* NULL for the control socket */
    ev_io watcher;
    ev_timer pause;
    bool is_private;
};

/* Sets a descriptor aside, with which to say no when there is none left. */
void door_reserve_descriptor(void);

void door_init(struct door *door, int fd);
void door_open(struct door *door, struct pool *pool);

/* Opens a control socket that no file's mode guards, to the daemon's user and root alone. */
void door_open_private(struct door *door);

/* With `let_in`, those who have already connected to a pool are accepted first. */
void door_shut(struct door *door, bool let_in);
