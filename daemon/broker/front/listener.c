#include "daemon/broker/front/listener.h"

#include "daemon/broker/front/acceptor.h"
#include "daemon/util/log.h"
#include "ipc/tcp_socket.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

struct listener {
    LIST_ENTRY(listener) in_all;
    char *path; /* or HOST:PORT */
    struct stat file;
    union tcp_address address; /* its family is 0 for a Unix socket */
    bool is_passed;            /* systemd owns the socket and its file */
    bool is_served;
    struct acceptor acceptor;
};

static LIST_HEAD(, listener) listeners;

static struct listener *add(int fd, const char *path)
{
    struct listener *listener = buffer_must(calloc(1, sizeof *listener));
    listener->path = buffer_must(strdup(path));
    if (conf_is_tcp(path))
        getsockname(fd, &listener->address.any, &(socklen_t){sizeof listener->address});
    else
        stat(path, &listener->file);
    acceptor_init(&listener->acceptor, fd);
    LIST_INSERT_HEAD(&listeners, listener, in_all);
    return listener;
}

static bool is_tcp(const struct listener *listener)
{
    return listener->address.any.sa_family;
}

static bool is_at(const struct listener *listener, const char *path)
{
    union tcp_address address;
    if (conf_is_tcp(path))
        return is_tcp(listener) && (strcmp(path, listener->path) == 0 ||
                                    (tcp_socket_resolve(path, &address) &&
                                     tcp_socket_is_same(&address, &listener->address)));
    struct stat file;
    return stat(path, &file) == 0 && file.st_dev == listener->file.st_dev &&
           file.st_ino == listener->file.st_ino;
}

static struct listener *find(const char *path)
{
    struct listener *listener;
    LIST_FOREACH (listener, &listeners, in_all)
        if (is_at(listener, path))
            break;
    return listener;
}

/* Who has connected to a passed socket waits there for the next daemon. */
static void release(struct listener *listener)
{
    if (!listener->is_passed && !is_tcp(listener) && is_at(listener, listener->path))
        unlink(listener->path);
    acceptor_close(&listener->acceptor, !listener->is_passed);
    listener->is_served = false;
    if (listener->is_passed)
        return;
    close(listener->acceptor.watcher.fd);
    LIST_REMOVE(listener, in_all);
    free(listener->path);
    free(listener);
}

/* Names it by its path, or by its port. False if it is no listening socket of either kind. */
static bool name_passed(int fd, char *name, size_t size)
{
    union {
        struct sockaddr_un local;
        union tcp_address tcp;
    } address = {0};
    if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, 1) <= 0 ||
        getsockname(fd, &address.tcp.any, &(socklen_t){sizeof address}) < 0)
        return false;
    if (address.local.sun_family == AF_UNIX) {
        snprintf(name, size, "%.*s", (int)sizeof address.local.sun_path, address.local.sun_path);
        return *name == '/';
    }
    snprintf(name, size, "on port %u", ntohs(address.tcp.v4.sin_port));
    tcp_socket_send_promptly(fd);
    return sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, 1, 0) > 0;
}

bool listener_init(void)
{
    acceptor_reserve_descriptor();
    int count = sd_listen_fds(true);
    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++) {
        char name[sizeof(struct sockaddr_un)];
        if (!name_passed(fd, name, sizeof name)) {
            log_print(LOG_ERR,
                      "descriptor %d from systemd is not a listening Unix stream socket with a "
                      "path, nor a TCP one",
                      fd);
            return false;
        }
        fcntl(fd, F_SETFL, O_NONBLOCK);
        add(fd, name)->is_passed = true;
    }
    return true;
}

static bool is_named_in(const struct listener *listener, const struct conf *conf)
{
    bool is_named = conf->metrics && is_at(listener, conf->metrics);
    for (size_t i = 0; i < conf->pool_count; i++)
        is_named = is_named || is_at(listener, conf->pools[i].listen);
    return is_named;
}

/* Clients of a passed socket that nothing accepts on would wait for ever. */
static bool uses_all_passed(const struct conf *conf, const char *control, struct buffer *error)
{
    const struct listener *listener;
    LIST_FOREACH (listener, &listeners, in_all) {
        if (listener->is_passed && !(control && is_at(listener, control)) &&
            !is_named_in(listener, conf)) {
            buffer_printf(error, "systemd passes the socket %s, but no pool in %s listens there",
                          listener->path, conf->path);
            return false;
        }
    }
    return true;
}

static bool set_access(const struct listener *listener, const struct conf_pool *pool)
{
    if (listener->is_passed || is_tcp(listener))
        return true;
    gid_t group = listener->file.st_gid;
    if (pool->listen_group && !conf_find_group(pool->listen_group, &group)) {
        errno = EINVAL;
        return false;
    }
    return chown(listener->path, (uid_t)-1, group) == 0 &&
           chmod(listener->path, pool->listen_mode) == 0;
}

static const char *explain(int error)
{
    if (error == EADDRINUSE)
        return "another process is listening there";
    return error == ENOTSOCK ? "a file that is not a socket is in the way" : strerror(error);
}

static struct listener *open_one(const char *path)
{
    struct listener *listener = find(path);
    if (listener)
        return listener;
    union tcp_address address;
    int fd = !conf_is_tcp(path)                   ? unix_socket_listen(path)
             : tcp_socket_resolve(path, &address) ? tcp_socket_listen(&address, false)
                                                  : -1;
    return fd < 0 ? NULL : add(fd, path);
}

static bool makes_way(const struct listener *listener, const union tcp_address *address,
                      const struct conf *conf)
{
    return is_tcp(listener) && listener->is_served && !listener->is_passed &&
           listener->address.v4.sin_port == address->v4.sin_port && !is_named_in(listener, conf);
}

/* As open_one. A reload may move a port from one address to all of them, or back, and the old
 * socket has to serve until the switch. */
static struct listener *open_for(const struct conf *conf, const char *path)
{
    union tcp_address address;
    struct listener *listener = open_one(path), *old;
    if (listener || errno != EADDRINUSE || !conf_is_tcp(path) ||
        !tcp_socket_resolve(path, &address))
        return listener;
    struct endpoint *catch_all = NULL;
    bool shares = false;
    LIST_FOREACH (old, &listeners, in_all)
        if (makes_way(old, &address, conf)) {
            tcp_socket_share_port(old->acceptor.watcher.fd, shares = true);
            if (tcp_socket_is_every_address(&old->address))
                catch_all = old->acceptor.endpoint;
        }
    int fd = tcp_socket_listen(&address, shares), error = errno;
    listener = fd < 0 ? NULL : add(fd, path);
    LIST_FOREACH (old, &listeners, in_all)
        if (old == listener || makes_way(old, &address, conf))
            tcp_socket_share_port(old->acceptor.watcher.fd, false);
    /* It takes some of the old socket's clients from now on, even if the reload fails. */
    if (listener && catch_all)
        acceptor_open(&listener->acceptor, catch_all);
    errno = error;
    return listener;
}

bool listener_open_all(const struct conf *conf, const char *control, struct buffer *error)
{
    if (control && !open_one(control)) {
        const char *hint =
            errno == EADDRINUSE
                ? "; if a daemon already serves this file, use \"brood reload\" or \"brood stop\""
            : errno == ENOENT || errno == EACCES ? "; set \"control\" to a path that you may "
                                                   "create, or name another ini file with -c"
                                                 : "";
        buffer_printf(error, "%s: cannot listen on the control socket %s: %s%s", conf->path,
                      control, explain(errno), hint);
        return false;
    }
    if (conf->metrics && !open_for(conf, conf->metrics)) {
        buffer_printf(error, "%s: cannot listen for metrics on %s: %s", conf->path, conf->metrics,
                      explain(errno));
        return false;
    }
    for (const struct conf_pool *pool = conf->pools; pool < conf->pools + conf->pool_count;
         pool++) {
        const struct listener *listener = open_for(conf, pool->listen);
        if (!listener || (!listener->is_served && !set_access(listener, pool))) {
            buffer_printf(error, "%s:%u: [pool:%s] cannot %s %s: %s", conf->path, pool->line,
                          pool->name,
                          listener ? "apply listen_group and listen_mode to" : "listen on",
                          pool->listen, explain(errno));
            return false;
        }
    }
    return uses_all_passed(conf, control, error);
}

struct endpoint *listener_endpoint(const char *path)
{
    const struct listener *listener = find(path);
    return listener && listener->is_served ? listener->acceptor.endpoint : NULL;
}

void listener_forget_served(void)
{
    struct listener *listener;
    LIST_FOREACH (listener, &listeners, in_all)
        listener->is_served = false;
}

static struct listener *serve(const char *path, struct endpoint *endpoint)
{
    struct listener *listener = open_one(path);
    if (!listener) {
        log_print(LOG_ERR, "cannot listen on %s: %s", path, explain(errno));
        return NULL;
    }
    listener->is_served = true;
    acceptor_open(&listener->acceptor, endpoint);
    return listener;
}

const char *listener_serve_control(const char *path, struct endpoint *endpoint)
{
    const struct listener *listener = serve(path, endpoint);
    if (listener && !listener->is_passed)
        chmod(listener->path, 0600);
    return listener ? listener->path : NULL;
}

void listener_serve_metrics(const char *path, struct endpoint *endpoint)
{
    const struct listener *listener = serve(path, endpoint);
    if (listener && !listener->is_passed && !is_tcp(listener))
        chmod(listener->path, 0660);
}

void listener_serve_pool(const struct conf_pool *pool, struct endpoint *endpoint)
{
    const struct listener *listener = serve(pool->listen, endpoint);
    if (listener && !set_access(listener, pool))
        log_print(LOG_ERR, "[pool:%s] cannot apply listen_group and listen_mode to %s: %s",
                  pool->name, listener->path, strerror(errno));
}

void listener_keep_only_served(void)
{
    for (struct listener *listener = LIST_FIRST(&listeners), *next; listener; listener = next) {
        next = LIST_NEXT(listener, in_all);
        if (!listener->is_served)
            release(listener);
    }
}

void listener_close_pools(void)
{
    struct listener *listener;
    LIST_FOREACH (listener, &listeners, in_all)
        listener->is_served = listener->is_served && !listener->acceptor.endpoint->can_serve;
    listener_keep_only_served();
}

void listener_close_all(void)
{
    listener_forget_served();
    listener_keep_only_served();
}
