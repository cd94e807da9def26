/* The broker's hold on one master: its process, its socket, and the forks that it has been asked
 * for. The owner reads the socket, and decides what a master's messages and its silence mean. */
#pragma once

#include "daemon/broker/workers/family.h"
#include "daemon/broker/workers/pidfd.h"
#include "ipc/message.h"

#define MASTER_LINK_PATIENCE 10.0 /* seconds, for a master to answer */

/* silent_since has a meaning while unanswered != 0 */
struct master_link {
    struct pidfd process;
    int socket;
    unsigned unanswered;
    double silent_since;
    struct inheritance inheritance;
    struct message_built built; /* zeros until it has built */
};

/* `pid` is a child that has not been reaped. Takes over `socket`, which is -1 if there is none. */
void master_link_open(struct master_link *link, pid_t pid, int socket);
void master_link_close(struct master_link *link);

void master_link_note_built(struct master_link *link, const struct message_built *built);

/* The process that holds the dataset. Behind a keeper, that is not the broker's own child. */
pid_t master_link_pid(const struct master_link *link);

/* Asks for a worker, with its socket and channel in `fds`. False with errno set. */
bool master_link_ask_for_fork(struct master_link *link, uint64_t worker, size_t pool,
                              const int *fds);
void master_link_note_answer(struct master_link *link);

/* Whether it has few enough requests to answer to be given another. */
bool master_link_is_free(const struct master_link *link);

/* Seconds until it has been silent for too long, or INFINITY. */
double master_link_patience_left(const struct master_link *link);
