#include "daemon/broker/workers/master_link.h"

#include "daemon/broker/events.h"
#include "daemon/util/pidfd_calls.h"
#include "ipc/message.h"

#include <math.h>
#include <unistd.h>

enum { MAX_UNANSWERED = 32 };

void master_link_open(struct master_link *link, pid_t pid, int socket)
{
    *link = (struct master_link){.socket = socket};
    if (socket >= 0)
        pidfd_adopt(&link->process, pid, pidfd_calls_open(pid));
}

void master_link_close(struct master_link *link)
{
    if (link->socket >= 0)
        close(link->socket);
    pidfd_close(&link->process);
    family_forget_inheritance(&link->inheritance);
}

void master_link_note_built(struct master_link *link, const struct message_built *built)
{
    link->built = *built;
}

pid_t master_link_pid(const struct master_link *link)
{
    return (pid_t)link->built.pid ?: link->process.pid;
}

bool master_link_ask_for_fork(struct master_link *link, uint64_t worker, size_t pool,
                              const int *fds)
{
    struct message message = {.type = MESSAGE_SPAWN, .spawn = {worker, pool}};
    if (!message_send(link->socket, message, NULL, fds))
        return false;
    if (!link->unanswered++)
        link->silent_since = events_now;
    return true;
}

void master_link_note_answer(struct master_link *link)
{
    link->unanswered -= link->unanswered > 0;
    link->silent_since = events_now;
}

bool master_link_is_free(const struct master_link *link)
{
    return link->unanswered < MAX_UNANSWERED;
}

double master_link_patience_left(const struct master_link *link)
{
    return link->unanswered ? link->silent_since + MASTER_LINK_PATIENCE - events_now : INFINITY;
}
