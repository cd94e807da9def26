#include "daemon/broker/front/listener.h"

#include "daemon/broker/front/acceptor.h"
#include "daemon/util/log.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

struct listener {
    LIST_ENTRY(listener) in_all;
    char *path;
    struct stat file;
    bool is_passed; /* systemd owns the socket and its file */
    bool is_served;
    struct acceptor acceptor;
};

static LIST_HEAD(, listener) listeners;

static struct listener *add(int fd, const char *path)
{
    struct listener *listener = buffer_must(calloc(1, sizeof *listener));
    listener->path = buffer_must(strdup(path));
    stat(path, &listener->file);
    acceptor_init(&listener->acceptor, fd);
    LIST_INSERT_HEAD(&listeners, listener, in_all);
    return listener;
}

static bool is_at(const struct listener *listener, const char *path)
{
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
    if (!listener->is_passed && is_at(listener, listener->path))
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

bool listener_init(void)
{
    acceptor_reserve_descriptor();
    int count = sd_listen_fds(true);
    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++) {
        struct {
            struct sockaddr_un address;
            char nul;
        } name = {0};
        socklen_t size = sizeof name.address;
        if (sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) <= 0 ||
            getsockname(fd, (struct sockaddr *)&name.address, &size) < 0) {
            log_print(LOG_ERR, "descriptor %d from systemd is not a listening Unix stream socket",
                      fd);
            return false;
        }
        fcntl(fd, F_SETFL, O_NONBLOCK);
        add(fd, name.address.sun_path)->is_passed = true;
    }
    return true;
}

/* Clients of a passed socket that nothing accepts on would wait for ever. */
static bool uses_all_passed(const struct conf *conf, const char *control, struct buffer *error)
{
    const struct listener *listener;
    LIST_FOREACH (listener, &listeners, in_all) {
        bool is_used = !listener->is_passed || (control && is_at(listener, control));
        for (size_t i = 0; i < conf->pool_count; i++)
            is_used = is_used || is_at(listener, conf->pools[i].listen);
        if (!is_used) {
            buffer_printf(error, "systemd passes the socket %s, but no pool in %s listens there",
                          listener->path, conf->path);
            return false;
        }
    }
    return true;
}

static bool set_access(const struct listener *listener, const struct conf_pool *pool)
{
    if (listener->is_passed)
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
    int fd = listener ? -1 : unix_socket_listen(path);
    return fd < 0 ? listener : add(fd, path);
}

bool listener_open_all(const struct conf *conf, const char *control, struct buffer *error)
{
    if (control && !open_one(control)) {
        buffer_printf(error, "%s: cannot listen on the control socket %s: %s", conf->path, control,
                      explain(errno));
        return false;
    }
    for (const struct conf_pool *pool = conf->pools; pool < conf->pools + conf->pool_count;
         pool++) {
        const struct listener *listener = open_one(pool->listen);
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
