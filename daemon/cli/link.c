#include "daemon/cli/link.h"

#include "daemon/util/log.h"
#include "ipc/resp_reply.h"
#include "ipc/resp_write.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 << 10,
    FILES_BUFFER = 8 << 10, /* lets some twenty descriptors be in flight */
    RETRY_MS = 10,
};

static const char REFUSAL[] = "-ERR Protocol error: ";

struct link link_around(int fd)
{
    return (struct link){.fd = fd, .file = -1};
}

bool link_open(struct link *link, const char *path)
{
    *link = link_around(unix_socket_connect(path));
    if (link->fd < 0)
        log_print(LOG_ERR, "cannot connect to %s: %s%s", path, strerror(errno),
                  errno == ENOENT || errno == ECONNREFUSED ? "; no daemon is running there" : "");
    return link->fd >= 0;
}

void link_close(struct link *link)
{
    close(link->fd);
    if (link->file >= 0)
        close(link->file);
    buffer_free(&link->in);
    buffer_free(&link->out);
    buffer_free(&link->sizes);
}

void link_queue(struct link *link, const char *const *words)
{
    resp_write_words(&(struct resp_writer){.out = &link->out}, words);
    link_end_request(link);
}

void link_end_request(struct link *link)
{
    size_t size = buffer_size(&link->out) - link->ended;
    buffer_append(&link->sizes, &size, sizeof size);
    link->ended += size;
}

static void forget_request(struct link *link)
{
    size_t size;
    if (!buffer_size(&link->sizes))
        return;
    memcpy(&size, buffer_bytes(&link->sizes), sizeof size);
    buffer_consume(&link->sizes, sizeof size);
    buffer_consume(&link->out, size);
    link->ended -= size;
    link->sent -= size < link->sent ? size : link->sent;
}

void link_resume(struct link *link, struct link *fresh)
{
    int old = link->fd;
    link->fd = fresh->fd;
    link->sent = 0;
    link->was_refused = false;
    fresh->fd = old;
    link_close(fresh);
}

/* Sends what the socket takes. Returns false if the user has too many descriptors in flight; poll
 * cannot wait for that to end, so the caller must try again after a while. */
static bool send_some(struct link *link)
{
    size_t size = link->ended - link->sent;
    if (!size)
        return true;
    const char *bytes = buffer_bytes(&link->out) + link->sent;
    ssize_t sent = link->file >= 0 ? unix_socket_send_file(link->fd, bytes, size, link->file)
                                   : send(link->fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && (errno == EAGAIN || errno == ETOOMANYREFS))
        return errno == EAGAIN;
    /* A daemon that has hung up may have said why, so a failure is left for the reading to find. */
    if (sent < 0)
        shutdown(link->fd, SHUT_WR);
    link->sent += sent < 0 ? size : (size_t)sent;
    if (link->file >= 0)
        close(link->file);
    link->file = -1;
    return true;
}

void link_end_request_with(struct link *link, int file)
{
    if (!link->sends_files)
        setsockopt(link->fd, SOL_SOCKET, SO_SNDBUF, &(int){FILES_BUFFER}, sizeof(int));
    link->sends_files = true;
    link->file = file;
    link_end_request(link);
    send_some(link);
}

int link_exchange(struct link *link, int also)
{
    if (link->progress.error) {
        log_print(LOG_ERR, "%s", link->progress.error);
        return -1;
    }
    bool holds_up_files = link->sends_files && !link_is_flushed(link);
    bool may_send = send_some(link);
    struct pollfd watched[] = {
        {link->fd, (short)(POLLIN | (may_send && !link_is_flushed(link) ? POLLOUT : 0)), 0},
        {also, POLLIN, 0},
    };
    poll(watched, 2, !may_send ? RETRY_MS : holds_up_files && link_is_flushed(link) ? 0 : -1);
    if (watched[0].revents & ~POLLOUT) {
        ssize_t size = recv(link->fd, buffer_reserve(&link->in, READ_SIZE), READ_SIZE, 0);
        if (size <= 0 && link->was_refused && !link->sends_files && !buffer_size(&link->in))
            return LINK_REFUSED;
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
    link->was_refused =
        reply->size > strlen(REFUSAL) && memcmp(reply->bytes, REFUSAL, strlen(REFUSAL)) == 0;
    forget_request(link);
    return true;
}

bool link_await(struct link *link, struct resp_string *reply)
{
    while (!link_take(link, reply))
        if (link_exchange(link, -1) < 0)
            return false;
    return true;
}
