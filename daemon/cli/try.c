/* `brood try`: puts the request into a file, and turns into the master that runs it. */
#include "daemon/cli/cli.h"
#include "daemon/runtimes/http/url_request.h"
#include "daemon/util/launch.h"
#include "daemon/util/log.h"
#include "daemon/util/render.h"
#include "daemon/util/tools.h"
#include "ipc/resp_write.h"
#include "ipc/saved_request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* These two return the request's file and choose its pool, or return -1 after saying why. */

static int write_request(const struct options *options, const struct conf *conf,
                         const struct conf_pool **pool)
{
    if (!(*pool = cli_choose_pool(conf, options->pool)))
        return -1;
    struct buffer payload = {0};
    struct saved_request request = {.pool = (*pool)->name, .kind = FRAME_JOB_RESP2};
    if ((*pool)->application && *options->words[0] == '/') {
        if (options->word_count > 1) {
            log_print(LOG_ERR, "try: a path takes no arguments");
            return -1;
        }
        request.kind = FRAME_JOB_HTTP;
        url_request_write(&payload, options->words[0], "brood try");
    } else {
        resp_write_words(&(struct resp_writer){.out = &payload},
                         (const char *const *)options->words);
    }
    request.payload = payload.data;
    request.size = buffer_size(&payload);
    int fd = memfd_create("brood-request", MFD_CLOEXEC);
    bool is_written = fd >= 0 && saved_request_write(fd, &request);
    if (!is_written)
        log_print(LOG_ERR, "cannot pass the request on: %s", strerror(errno));
    buffer_free(&payload);
    return is_written ? fd : -1;
}

/* The file is checked now, since the build may take minutes. */
static int open_request(const struct options *options, const struct conf *conf,
                        const struct conf_pool **pool)
{
    struct saved_request request = {0};
    int fd = open(options->replay, O_RDONLY | O_CLOEXEC);
    const char *fault = fd < 0 ? strerror(errno) : saved_request_read(fd, &request);
    *pool = fault ? NULL : cli_choose_pool(conf, options->pool ?: request.pool);
    if (*pool && request.kind == FRAME_JOB_HTTP && (*pool)->protocol != CONF_PROTOCOL_HTTP)
        fault = "it is an HTTP request, and the pool does not speak HTTP";
    if (fault)
        log_print(LOG_ERR, "cannot replay %s: %s", options->replay, fault);
    saved_request_free(&request);
    return *pool && !fault ? fd : -1;
}

int cli_try(const struct options *options)
{
    struct conf *conf = conf_load(options->config);
    const struct conf_pool *pool = NULL;
    int request = cli_report_errors(conf) ? -1
                  : options->replay       ? open_request(options, conf, &pool)
                                          : write_request(options, conf, &pool);
    if (request >= 0) {
        char trial[32];
        snprintf(trial, sizeof trial, "%td %d", pool - conf->pools,
                 options->json  ? RENDER_JSON
                 : options->raw ? RENDER_RAW
                                : RENDER_PLAIN);
        setenv(LAUNCH_TRY, trial, true);
        tools_preload_sanitizers(conf);
        tools_follow_exec();
        launch_in_place(conf, request);
        log_print(LOG_ERR, "cannot start the master: %s", strerror(errno));
    }
    conf_free(conf);
    return 1;
}
