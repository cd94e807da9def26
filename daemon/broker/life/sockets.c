#include "daemon/broker/life/sockets.h"

#include "daemon/broker/front/acceptor.h"
#include "daemon/broker/front/listener.h"
#include "daemon/broker/life/pool.h"
#include "daemon/util/control_path.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct abstract_socket {
    LIST_ENTRY(abstract_socket) in_all;
    uint64_t name;
    struct acceptor acceptor;
};

static struct {
    struct endpoint *control, *metrics;
} own;
static LIST_HEAD(, abstract_socket) abstract_sockets;
static struct control_path links[CONTROL_PATH_MAX_NAMES];

static void remove_link(const char *path)
{
    struct stat file;
    if (lstat(path, &file) == 0 && S_ISLNK(file.st_mode))
        unlink(path);
}

/* Where the socket belongs under this configuration, until the next call. NULL when that is in the
 * user's folder, and the folder cannot be used. */
static const char *control_socket_path(const struct conf *conf)
{
    static struct control_path path;
    if (conf->control)
        return conf->control;
    struct control_names names = control_path_names(conf->path, NULL);
    if (!control_path_in_folder(names.list[names.count - 1], &path))
        return NULL;
    /* A read-only root may have the folder from the time when its image was made. */
    struct control_path folder = path;
    if (eaccess(dirname(folder.text), W_OK) < 0)
        return NULL;
    /* A daemon that was killed may have left a link there. */
    int fd = unix_socket_connect(path.text);
    if (fd < 0)
        remove_link(path.text);
    else
        close(fd);
    return path.text;
}

static void remove_links(void)
{
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        remove_link(links[i].text);
        links[i].text[0] = '\0';
    }
}

static void make_link(const char *target, struct control_path *link)
{
    remove_link(link->text);
    if (symlink(target, link->text) < 0)
        link->text[0] = '\0';
}

static void open_abstract_socket(uint64_t name)
{
    struct abstract_socket *socket;
    LIST_FOREACH (socket, &abstract_sockets, in_all)
        if (socket->name == name)
            return;
    int fd = control_path_listen(name);
    if (fd < 0) {
        log_print(LOG_WARNING, "cannot listen on an abstract control socket: %s", strerror(errno));
        return;
    }
    socket = buffer_must(calloc(1, sizeof *socket));
    socket->name = name;
    acceptor_init(&socket->acceptor, fd);
    acceptor_open_private(&socket->acceptor, own.control);
    LIST_INSERT_HEAD(&abstract_sockets, socket, in_all);
}

static void close_abstract_sockets_except(const struct control_names *names)
{
    for (struct abstract_socket *socket = LIST_FIRST(&abstract_sockets), *next; socket;
         socket = next) {
        next = LIST_NEXT(socket, in_all);
        bool is_kept = false;
        for (size_t i = 0; i < names->count; i++)
            is_kept |= names->list[i] == socket->name;
        if (is_kept)
            continue;
        acceptor_close(&socket->acceptor, false);
        close(socket->acceptor.watcher.fd);
        LIST_REMOVE(socket, in_all);
        free(socket);
    }
}

/* Makes the daemon reachable under the ini file's present names: by abstract sockets, and by links
 * to `target` unless that is NULL. */
static void publish_names(const char *ini_path, const char *target)
{
    struct control_names names = control_path_names(ini_path, NULL);
    close_abstract_sockets_except(&names);
    for (size_t i = 0; i < names.count; i++) {
        open_abstract_socket(names.list[i]);
        if (target && control_path_in_folder(names.list[i], &links[i]))
            make_link(target, &links[i]);
    }
}

bool sockets_init(struct endpoint *control, struct endpoint *metrics)
{
    own.control = control;
    own.metrics = metrics;
    return listener_init();
}

bool sockets_prepare(const struct conf *conf, struct buffer *error)
{
    return listener_open_all(conf, control_socket_path(conf), error);
}

void sockets_serve(const struct conf *conf)
{
    listener_forget_served();
    remove_links();
    const char *path = control_socket_path(conf);
    const char *target = path ? listener_serve_control(path, own.control) : NULL;
    if (conf->metrics)
        listener_serve_metrics(conf->metrics, own.metrics);
    struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        if (pool->state == POOL_OPEN)
            listener_serve_pool(pool->settings, &pool->endpoint);
    listener_keep_only_served();
    publish_names(conf->path, target);
}

void sockets_close(void)
{
    remove_links();
    listener_close_all();
}
