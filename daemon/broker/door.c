#include "daemon/broker/door.h"

#include "daemon/broker/policy.h"
#include "daemon/util/log.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { AT_ONCE = 64, BACKLOG = 1 << 16, OWN_DESCRIPTORS = 13 };

#define PAUSE_SECONDS 0.05
#define NO_DESCRIPTORS "too many connections for the daemon's limit on open files"

static int spare = -1;

void door_reserve_descriptor(void)
{
    if (spare < 0)
        spare = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void turn_away(int fd, const char *cause)
{
    static uint64_t count;
    if (policy_worth_logging(++count))
        log_print(LOG_WARNING, "%s (%" PRIu64 " refused so far)", cause, count);
    dprintf(fd, "-OVERLOADED %s\r\n", cause);
    close(fd);
}

/* Clients leave the last descriptors to workers, masters and the control socket. A new descriptor
 * is the lowest free one, so its number shows how many are in use. */
static bool leaves_enough(int fd)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t needed = OWN_DESCRIPTORS;
    for (size_t i = 0; i < broker.conf->pool_count; i++)
        needed += 3 * broker.conf->pools[i].max_workers;
    return (rlim_t)fd + (needed < limit.rlim_cur / 2 ? needed : limit.rlim_cur / 2) <
           limit.rlim_cur;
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

static void admit(struct door *door, int fd)
{
    if (door->is_private && !is_own_user(unix_socket_peer_user(fd)))
        turn_away_stranger(fd);
    else if (door->pool && client_count() >= broker.conf->max_clients)
        turn_away(fd, "too many connections (max_clients)");
    else if (door->pool && !leaves_enough(fd))
        turn_away(fd, NO_DESCRIPTORS);
    else
        client_open(fd, door->pool);
}

static int accept_one(const struct door *door)
{
    return accept4(door->watcher.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

static bool turn_away_with_spare(const struct door *door)
{
    if (spare >= 0)
        close(spare);
    spare = -1;
    int fd = accept_one(door), error = errno;
    if (fd >= 0)
        turn_away(fd, NO_DESCRIPTORS);
    door_reserve_descriptor();
    errno = error;
    return fd >= 0;
}

/* False on an error that would make the loop spin. */
static bool accept_some(struct door *door, int most)
{
    while (most--) {
        int fd = accept_one(door);
        if (fd >= 0)
            admit(door, fd);
        else if ((errno != EMFILE && errno != ENFILE) || !turn_away_with_spare(door))
            return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
    }
    return true;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct door *door = watcher->data;
    door_reserve_descriptor();
    if (accept_some(door, AT_ONCE))
        return;
    ev_io_stop(loop, watcher);
    broker_wake_within(&door->pause, PAUSE_SECONDS);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)events;
    struct door *door = watcher->data;
    ev_io_start(loop, &door->watcher);
}

void door_init(struct door *door, int fd)
{
    ev_io_init(&door->watcher, on_readable, fd, EV_READ);
    ev_init(&door->pause, on_pause_over);
    door->watcher.data = door->pause.data = door;
}

void door_open(struct door *door, struct pool *pool)
{
    door->pool = pool;
    ev_io_start(EV_DEFAULT_UC, &door->watcher);
}

void door_open_private(struct door *door)
{
    door->is_private = true;
    door_open(door, NULL);
}

void door_shut(struct door *door, bool let_in)
{
    if (let_in && door->pool && ev_is_active(&door->watcher))
        accept_some(door, BACKLOG);
    ev_io_stop(EV_DEFAULT_UC, &door->watcher);
    ev_timer_stop(EV_DEFAULT_UC, &door->pause);
    door->pool = NULL;
}
