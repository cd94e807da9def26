/* The commands that go to the control socket. */
#include "daemon/cli/cli.h"
#include "daemon/cli/link.h"
#include "daemon/cli/view.h"
#include "daemon/util/control_path.h"
#include "daemon/util/log.h"
#include "ipc/resp_reply.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* The derived names come first: the file may have been edited since the daemon read it. */
static bool connect_to_daemon(const struct options *options, struct link *link)
{
    if (options->socket)
        return link_open(link, options->socket);
    struct control_path path;
    *link = (struct link){.fd = -1};
    if (control_path_default(options->config, &path))
        link->fd = unix_socket_connect(path.text);
    if (link->fd < 0 && control_path_alias(options->config, &path))
        link->fd = unix_socket_connect(path.text);
    if (link->fd >= 0)
        return true;

    struct conf *conf = conf_load(options->config);
    if (conf->control)
        link->fd = unix_socket_connect(conf->control);
    if (link->fd < 0 && conf->control && errno != ENOENT && errno != ECONNREFUSED)
        log_print(LOG_ERR, "cannot connect to %s: %s", conf->control, strerror(errno));
    else if (link->fd < 0)
        log_print(LOG_ERR, "no daemon is running for %s%s", options->config,
                  conf->control ? "" : " as this user");
    conf_free(conf);
    return link->fd >= 0;
}

/* The token lasts until the link is next used. */
static bool ask(struct link *link, const char *command, struct resp_token *token)
{
    struct resp_string reply;
    link_queue(link, (const char *const[]){command, NULL});
    if (!link_await(link, &reply))
        return false;
    resp_read_token(&reply.bytes, reply.bytes + reply.size, token);
    if (token->type == '-')
        log_print(LOG_ERR, "%.*s", (int)token->text.size, token->text.bytes);
    return token->type != '-';
}

static json_t *fetch_status(struct link *link)
{
    struct resp_token token;
    if (!ask(link, "STATUS", &token))
        return NULL;
    json_t *status = json_loadb(token.text.bytes, token.text.size, 0, NULL);
    if (!status)
        log_print(LOG_ERR, "what answers there is not brood's control socket");
    return status;
}

int cli_status(const struct options *options)
{
    struct link link;
    if (!connect_to_daemon(options, &link))
        return 1;
    json_t *status;
    while ((status = fetch_status(&link)) && options->watch) {
        view_watch(status);
        json_decref(status);
        if (fflush(stdout) != 0)
            return 1;
        sleep(1);
    }
    link_close(&link);
    if (!status)
        return 1;
    if (options->json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
        putchar('\n');
    } else if (options->prometheus) {
        view_prometheus(status);
    } else {
        view_table(status);
    }
    json_decref(status);
    return 0;
}

int cli_reload(const struct options *options)
{
    struct link link;
    struct resp_token token;
    if (!connect_to_daemon(options, &link))
        return 1;
    bool is_answered = ask(&link, "RELOAD", &token);
    if (is_answered && token.type == ':')
        printf("generation %.*s is serving\n", (int)token.text.size, token.text.bytes);
    else if (is_answered)
        fprintf(stderr, "brood: the reload failed:\n%.*s\n", (int)token.text.size,
                token.text.bytes);
    link_close(&link);
    return !is_answered || token.type != ':';
}

int cli_stop(const struct options *options)
{
    struct link link;
    struct resp_token token;
    struct ucred daemon = {0};
    if (!connect_to_daemon(options, &link))
        return 1;
    getsockopt(link.fd, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){sizeof daemon});
    /* The peer of a socket that systemd has made is systemd. Without a pid, the hang-up has to do.
     */
    int process = daemon.pid > 1 ? pidfd_open(daemon.pid, 0) : -1;
    bool is_answered = ask(&link, "STOP", &token);
    if (is_answered) {
        poll(&(struct pollfd){link.fd, POLLIN, 0}, 1, -1);
        poll(&(struct pollfd){process, POLLIN, 0}, 1, process < 0 ? 0 : 5000);
    }
    link_close(&link);
    return !is_answered;
}
