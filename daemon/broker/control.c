#include "daemon/broker/control.h"

#include "daemon/broker/status.h"
#include "daemon/broker/succession.h"
#include "daemon/util/control_path.h"
#include "ipc/resp_write.h"
#include "ipc/unix_socket.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct control_path links[2];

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
    if (!control_path_default(conf->path, &path))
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

void control_link(const char *target)
{
    control_unlink();
    if (control_path_default(broker.path, &links[0]))
        make_link(target, &links[0]);
    if (control_path_alias(broker.path, &links[1]))
        make_link(target, &links[1]);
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
