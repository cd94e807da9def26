#include "daemon/master/try_run.h"

#include "daemon/crash/report.h"
#include "daemon/master/dataset.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/http/applications.h"
#include "daemon/runtimes/pin.h"
#include "daemon/util/launch.h"
#include "daemon/util/log.h"
#include "daemon/util/process.h"
#include "daemon/util/render.h"
#include "daemon/worker/http_jobs.h"
#include "daemon/worker/loop.h"
#include "ipc/http_frame.h"
#include "ipc/saved_request.h"

#include <brood/host.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static bool is_trying;
static size_t pool_index;
static enum render_style style;
static struct saved_request request;
static struct http_frame_response response; /* its status is 0 until it has come */

bool try_run_detect(void)
{
    char *text = getenv(LAUNCH_TRY);
    /* A daemon's master has a socket there, whatever its environment says. */
    int type;
    if (!text ||
        getsockopt(PROCESS_SOCKET_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0)
        return false;
    pool_index = strtoul(text, &text, 10);
    style = (enum render_style)strtol(text, NULL, 10);
    is_trying = true;
    return true;
}

bool brood_host_is_trying(void)
{
    return is_trying;
}

/* The head goes to standard error, so that the body can be piped. */
static bool print_part(const char *bytes, size_t size, bool is_urgent)
{
    (void)is_urgent;
    size_t head = 0;
    if (!response.status && http_frame_read_response(bytes, size, &response)) {
        head = sizeof response + response.text_size;
        fprintf(stderr, "HTTP/1.1 %u %.*s\r\n", response.status, (int)response.text_size,
                bytes + sizeof response);
    }
    return size == head || (fwrite(bytes + head, size - head, 1, stdout) && fflush(stdout) == 0);
}

static int fetch_file(void)
{
    return request.body_size ? fcntl(request.body, F_DUPFD_CLOEXEC, 0)
                             : memfd_create("brood-body", MFD_CLOEXEC);
}

/* The one job is the last already. */
static void stay(void)
{
}

static void print_reply(const struct job *job)
{
    struct resp_string reply = {buffer_bytes(job->reply.out), buffer_size(job->reply.out)};
    struct buffer text = {0};
    if (job->has_failed)
        fprintf(stderr, "%.*s\n", (int)(reply.size - strlen("-\r\n")), reply.bytes + 1);
    if (request.kind == FRAME_JOB_HTTP && !job->has_failed)
        print_part(reply.bytes, reply.size, true);
    else if (!job->has_failed || style == RENDER_JSON)
        render_reply(&text, reply, style);
    if (buffer_size(&text))
        fwrite(text.data, buffer_size(&text), 1, stdout);
    buffer_free(&text);
}

/* Returns whether it has succeeded. */
static bool run_request(const struct conf *conf, const struct conf_pool *pool)
{
    static const struct job_courier courier = {
        .send_part = print_part, .fetch_file = fetch_file, .retire = stay};
    struct buffer reply = {0};
    struct job job = {
        .args = &(struct resp_string){request.payload, request.size},
        .arg_count = 1,
        .reply = {.out = &reply,
                  .resp3 = request.kind == FRAME_JOB_RESP3 ||
                           request.kind == FRAME_JOB_FILE_RESP3 ||
                           (request.kind != FRAME_JOB_HTTP && style == RENDER_JSON),
                  .limit = conf->max_reply},
        .courier = &courier,
    };
    if (request.kind != FRAME_JOB_HTTP)
        loop_run_one(&job, request.payload, request.size, request.kind);
    else if (pool->application)
        job_run(applications_mount(pool->application, pool->script_name), &job);
    else
        job_run(http_jobs_application(conf), &job);
    print_reply(&job);
    buffer_free(&reply);
    return !job.has_failed && response.status < 400 && fflush(stdout) == 0 && !ferror(stdout);
}

void try_run(const struct conf *conf)
{
    /* A leak checker must find this reachable at the exit. */
    static const struct conf *volatile held;
    held = conf;
    const struct conf_pool *pool = &held->pools[pool_index];
    unsetenv(LAUNCH_TRY);
    const char *fault = saved_request_read(PROCESS_SOCKET_FD, &request);
    if (fault)
        report_fatal(fault);

    pin_turn_off();
    if (!dataset_build(conf) || !build_run_hooks(BUILD_FREEZE))
        report_fatal(build_failure());
    job_allow(NULL, false);
    if (!build_run_hooks(BUILD_WORKER_START))
        report_fatal(build_failure());
    bool has_succeeded = run_request(conf, pool);
    build_run_exit_hooks();
    exit(!has_succeeded);
}
