/* The commands that go to the control socket. */
#include "daemon/cli/cli.h"
#include "daemon/cli/link.h"
#include "daemon/cli/view.h"
#include "daemon/util/control_path.h"
#include "daemon/util/log.h"
#include "daemon/util/pidfd_calls.h"
#include "daemon/util/prometheus.h"
#include "ipc/resp_reply.h"
#include "ipc/unix_socket.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    const char *ini_path;
    struct conf *conf; /* read when it is first needed */
    uid_t stranger;    /* a user who claims to run the daemon and is not believed, or 0 */
};

static const struct conf *conf_of(struct search *search)
{
    return search->conf ?: (search->conf = conf_load(search->ini_path));
}

static bool owns_file_or_folder(uid_t user, const char *path)
{
    char copy[PATH_MAX];
    struct stat file;
    snprintf(copy, sizeof copy, "%s", path);
    return (stat(path, &file) == 0 && file.st_uid == user) ||
           (stat(dirname(copy), &file) == 0 && file.st_uid == user);
}

/* A command trusts a daemon of its own user. Root also trusts that of a user who owns the ini file,
 * a socket that it names, or the folder of either. */
static bool is_trusted(uid_t user, void *context)
{
    struct search *search = context;
    bool trusted = user == geteuid();
    if (!trusted && geteuid() == 0) {
        const struct conf *conf = conf_of(search);
        trusted = owns_file_or_folder(user, search->ini_path);
        for (size_t i = 0; i < conf->pool_count; i++)
            trusted |= conf->pools[i].listen && !conf_is_tcp(conf->pools[i].listen) &&
                       owns_file_or_folder(user, conf->pools[i].listen);
    }
    if (!trusted)
        search->stranger = user;
    return trusted;
}

static int connect_by_setting(struct search *search)
{
    const char *control = conf_of(search)->control;
    int fd = control ? unix_socket_connect(control) : -1;
    if (fd >= 0)
        return fd;
    if (control && errno != ENOENT && errno != ECONNREFUSED)
        log_print(LOG_ERR, "cannot connect to %s: %s", control, strerror(errno));
    else if (search->stranger)
        log_print(LOG_ERR, "no daemon is running for %s as this user; user %u claims to run one",
                  search->ini_path, search->stranger);
    else
        log_print(LOG_ERR, "no daemon is running for %s%s", search->ini_path,
                  control ? "" : " as this user");
    return -1;
}

/* The names that follow from the ini file's path are tried before its `control` setting, since the
 * file may have been edited after the daemon read it. */
static bool connect_to_daemon(const struct options *options, struct link *link)
{
    if (options->socket)
        return link_open(link, options->socket);
    /* This is the working directory as the shell spells it, with its links. */
    char *folder = get_current_dir_name();
    struct control_names names = control_path_names(options->config, folder);
    free(folder);
    struct search search = {.ini_path = options->config};
    int fd = -1;
    for (size_t i = 0; i < names.count && fd < 0; i++)
        fd = control_path_connect(names.list[i], is_trusted, &search);
    *link = link_around(fd < 0 ? connect_by_setting(&search) : fd);
    conf_free(search.conf);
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

static bool show_status(struct link *link, const struct options *options)
{
    json_t *status;
    while ((status = fetch_status(link)) && options->watch) {
        view_watch(status);
        json_decref(status);
        if (fflush(stdout) != 0)
            return false;
        sleep(1);
    }
    if (!status)
        return false;
    if (options->json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
        putchar('\n');
    } else if (options->prometheus) {
        prometheus_write(stdout, status);
    } else {
        view_table(status);
    }
    json_decref(status);
    return true;
}

static bool show_health(struct link *link, const struct options *options)
{
    (void)options;
    struct resp_token token;
    if (!ask(link, "HEALTH", &token))
        return false;
    printf("%.*s\n", (int)token.text.size, token.text.bytes);
    return resp_is(token.text, "ok");
}

static bool reload(struct link *link, const struct options *options)
{
    (void)options;
    struct resp_token token;
    if (!ask(link, "RELOAD", &token))
        return false;
    if (token.type == ':')
        printf("generation %.*s is serving\n", (int)token.text.size, token.text.bytes);
    else
        fprintf(stderr, "brood: the reload failed:\n%.*s\n", (int)token.text.size,
                token.text.bytes);
    return token.type == ':';
}

/* Waits for the daemon to hang up, and then for its process to end. */
static bool stop(struct link *link, const struct options *options)
{
    enum { EXIT_WAIT_MS = 5000 };
    (void)options;
    struct ucred daemon = {0};
    getsockopt(link->fd, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){sizeof daemon});
    /* The peer of a socket that systemd has made is systemd. The hang-up then has to do. */
    int process = daemon.pid > 1 ? pidfd_calls_open(daemon.pid) : -1;
    if (!ask(link, "STOP", &(struct resp_token){0}))
        return false;
    poll(&(struct pollfd){link->fd, POLLIN, 0}, 1, -1);
    poll(&(struct pollfd){process, POLLIN, 0}, 1, process < 0 ? 0 : EXIT_WAIT_MS);
    return true;
}

/* Connects, runs `talk`, and returns the command's exit status. */
static int with_daemon(const struct options *options,
                       bool (*talk)(struct link *link, const struct options *options))
{
    struct link link;
    if (!connect_to_daemon(options, &link))
        return 1;
    bool succeeded = talk(&link, options);
    link_close(&link);
    return !succeeded;
}

int cli_status(const struct options *options)
{
    return with_daemon(options, show_status);
}

int cli_health(const struct options *options)
{
    return with_daemon(options, show_health);
}

int cli_reload(const struct options *options)
{
    return with_daemon(options, reload);
}

int cli_stop(const struct options *options)
{
    return with_daemon(options, stop);
}
