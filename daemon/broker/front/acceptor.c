#include "daemon/broker/front/acceptor.h"

#include "daemon/broker/front/descriptors.h"
#include "daemon/broker/in_force.h"
#include "daemon/broker/policy.h"
#include "daemon/util/log.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { AT_ONCE = 64, BACKLOG = 1 << 16 };

#define PAUSE_SECONDS 0.05
#define NO_DESCRIPTORS "too many connections for the daemon's limit on open files"

static int spare = -1;

void acceptor_reserve_descriptor(void)
{
    if (spare < 0)
        spare = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void turn_away(const struct acceptor *acceptor, int fd, const char *cause)
{
    static uint64_t count;
    if (policy_worth_logging(++count))
        log_print(LOG_WARNING, "%s (%" PRIu64 " refused so far)", cause, count);
    char text[512];
    send(fd, text,
         acceptor->endpoint->protocol->write_refusal(REFUSAL_OVERLOADED, cause, text, sizeof text),
         MSG_NOSIGNAL);
    close(fd);
}

static bool is_own_user(uid_t user)
{
    return user == 0 || user == geteuid();
}

static void turn_away_stranger(int fd)
{
    dprintf(fd, "-ERR only the daemon's user and root may command it\r\n");
    close(fd);
}

static void admit(struct acceptor *acceptor, int fd)
{
    bool is_client = acceptor->endpoint->can_serve != NULL;
    if (acceptor->is_private && !is_own_user(unix_socket_peer_user(fd)))
        turn_away_stranger(fd);
    else if (is_client && connection_client_count() >= in_force->max_clients)
        turn_away(acceptor, fd, "too many connections (max_clients)");
    else if (acceptor->endpoint->most_connections &&
             acceptor->endpoint->connection_count >= acceptor->endpoint->most_connections)
        turn_away(acceptor, fd, "too many connections to the metrics socket");
    else if (is_client && !descriptors_leave_enough(fd))
        turn_away(acceptor, fd, NO_DESCRIPTORS);
    else if (!connection_open(fd, acceptor->endpoint))
        turn_away(acceptor, fd, "the broker is out of memory");
}

static int accept_one(const struct acceptor *acceptor)
{
    return accept4(acceptor->watcher.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

static bool turn_away_with_spare(const struct acceptor *acceptor)
{
    if (spare >= 0)
        close(spare);
    spare = -1;
    int fd = accept_one(acceptor), error = errno;
    if (fd >= 0)
        turn_away(acceptor, fd, NO_DESCRIPTORS);
    acceptor_reserve_descriptor();
    errno = error;
    return fd >= 0;
}

/* False on an error that would make the loop spin. */
static bool accept_some(struct acceptor *acceptor, int most)
{
    while (most--) {
        int fd = accept_one(acceptor);
        if (fd >= 0)
            admit(acceptor, fd);
        else if ((errno != EMFILE && errno != ENFILE) || !turn_away_with_spare(acceptor))
            return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
    }
    return true;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct acceptor *acceptor = watcher->data;
    acceptor_reserve_descriptor();
    if (accept_some(acceptor, AT_ONCE))
        return;
    ev_io_stop(loop, watcher);
    events_wake_within(&acceptor->pause, PAUSE_SECONDS);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)events;
    struct acceptor *acceptor = watcher->data;
    ev_io_start(loop, &acceptor->watcher);
}

void acceptor_init(struct acceptor *acceptor, int fd)
{
    ev_io_init(&acceptor->watcher, on_readable, fd, EV_READ);
    ev_init(&acceptor->pause, on_pause_over);
    acceptor->watcher.data = acceptor->pause.data = acceptor;
}

void acceptor_open(struct acceptor *acceptor, struct endpoint *endpoint)
{
    acceptor->endpoint = endpoint;
    ev_io_start(EV_DEFAULT_UC, &acceptor->watcher);
}

void acceptor_open_private(struct acceptor *acceptor, struct endpoint *endpoint)
{
    acceptor->is_private = true;
    acceptor_open(acceptor, endpoint);
}

void acceptor_close(struct acceptor *acceptor, bool let_in)
{
    if (let_in && ev_is_active(&acceptor->watcher) && acceptor->endpoint->can_serve)
        accept_some(acceptor, BACKLOG);
    ev_io_stop(EV_DEFAULT_UC, &acceptor->watcher);
    ev_timer_stop(EV_DEFAULT_UC, &acceptor->pause);
    acceptor->endpoint = NULL;
}
