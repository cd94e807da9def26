#include "daemon/broker/control.h"

#include "daemon/broker/door.h"
#include "daemon/broker/status.h"
#include "daemon/broker/succession.h"
#include "daemon/util/control_path.h"
#include "daemon/util/log.h"
#include "ipc/resp_write.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct abstract_socket {
    LIST_ENTRY(abstract_socket) in_all;
    uint64_t name;
    struct door door;
};

static LIST_HEAD(, abstract_socket) abstract_sockets;
static struct control_path links[CONTROL_PATH_MAX_NAMES];

static void remove_link(const char *path)
{
    struct stat file;
    if (lstat(path, &file) == 0 && S_ISLNK(file.st_mode))
        unlink(path);
}

const char *control_socket_path(const struct conf *conf)
{
    static struct control_path path;
    if (conf->control)
        return conf->control;
    struct control_names names = control_path_names(conf->path, NULL);
    if (!control_path_in_folder(names.list[names.count - 1], &path))
        return NULL;
    /* A daemon that was killed may have left a link there. */
    int fd = unix_socket_connect(path.text);
    if (fd < 0)
        remove_link(path.text);
    else
        close(fd);
    return path.text;
}

void control_unlink(void)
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
    door_init(&socket->door, fd);
    door_open_private(&socket->door);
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
        door_shut(&socket->door, false);
        close(socket->door.watcher.fd);
        LIST_REMOVE(socket, in_all);
        free(socket);
    }
}

void control_link(const char *target)
{
    struct control_names names = control_path_names(broker.path, NULL);
    control_unlink();
    close_abstract_sockets_except(&names);
    for (size_t i = 0; i < names.count; i++) {
        open_abstract_socket(names.list[i]);
        if (target && control_path_in_folder(names.list[i], &links[i]))
            make_link(target, &links[i]);
    }
}

static void send_reply(struct request *request, struct buffer *reply)
{
    request_reply(request, reply->data, buffer_size(reply));
    buffer_free(reply);
}

void control_run(struct request *request, struct resp_string command)
{
    struct buffer reply = {0};
    struct resp_writer writer = {.out = &reply};
    if (resp_is(command, "reload")) {
        succession_reload(request);
        return;
    }
    if (resp_is(command, "status")) {
        char *json = status_as_json();
        resp_write_text(&writer, json);
        free(json);
    } else if (resp_is(command, "stop")) {
        broker_stop();
        resp_write_status(&writer, "OK");
    } else {
        resp_write_error(&writer, "ERR this is brood's control socket, which knows STATUS, RELOAD "
                                  "and STOP; jobs go to a pool's socket");
    }
    send_reply(request, &reply);
}

void control_answer_reload(struct request *request, unsigned generation, const char *failure)
{
    struct buffer reply = {0};
    struct resp_writer writer = {.out = &reply};
    if (failure)
        resp_write_text(&writer, failure);
    else
        resp_write_int(&writer, generation);
    send_reply(request, &reply);
}
