#include "daemon/cli/link.h"

#include "daemon/util/log.h"
#include "ipc/resp_reply.h"
#include "ipc/resp_write.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 256 << 10 };

bool link_open(struct link *link, const char *path)
{
    *link = (struct link){.fd = unix_socket_connect(path)};
    if (link->fd < 0)
        log_print(LOG_ERR, "cannot connect to %s: %s", path, strerror(errno));
    return link->fd >= 0;
}

void link_close(struct link *link)
{
    close(link->fd);
    buffer_free(&link->in);
    buffer_free(&link->out);
}

void link_queue(struct link *link, const char *const *words)
{
    resp_write_words(&(struct resp_writer){.out = &link->out}, words);
}

static void send_some(struct link *link)
{
    size_t size = buffer_size(&link->out);
    if (!size)
        return;
    ssize_t sent = send(link->fd, buffer_bytes(&link->out), size, MSG_NOSIGNAL | MSG_DONTWAIT);
    /* A daemon that has hung up may have said why, so a failure is left for the reading to find. */
    if (sent >= 0 || errno != EAGAIN)
        buffer_consume(&link->out, sent < 0 ? size : (size_t)sent);
}

int link_exchange(struct link *link, int also)
{
    if (link->progress.error) {
        log_print(LOG_ERR, "%s", link->progress.error);
        return -1;
    }
    send_some(link);
    struct pollfd watched[] = {
        {link->fd, (short)(POLLIN | (buffer_size(&link->out) ? POLLOUT : 0)), 0},
        {also, POLLIN, 0},
    };
    poll(watched, 2, -1);
    if (watched[0].revents & ~POLLOUT) {
        ssize_t size = recv(link->fd, buffer_reserve(&link->in, READ_SIZE), READ_SIZE, 0);
        if (size <= 0) {
            log_print(LOG_ERR, "the daemon closed the connection before it had answered");
            return -1;
        }
        buffer_commit(&link->in, (size_t)size);
    }
    return watched[1].revents != 0;
}

bool link_take(struct link *link, struct resp_string *reply)
{
    buffer_consume(&link->in, link->taken);
    link->taken = 0;
    enum resp_result result =
        resp_measure_reply(&link->progress, buffer_bytes(&link->in), buffer_size(&link->in));
    if (result == RESP_INVALID)
        link->progress.error = "what answers on that socket does not speak RESP";
    if (result != RESP_COMPLETE)
        return false;
    link->taken = link->progress.size;
    link->progress = (struct resp_progress){0};
    *reply = (struct resp_string){buffer_bytes(&link->in), link->taken};
    return true;
}

bool link_await(struct link *link, struct resp_string *reply)
{
    while (!link_take(link, reply))
        if (link_exchange(link, -1) < 0)
            return false;
    return true;
}
