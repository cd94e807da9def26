#include "daemon/worker/http_jobs.h"

#include "daemon/crash/report.h"
#include "daemon/runtimes/http/exchange.h"
#include "daemon/util/job_name.h"
#include "daemon/util/json_text.h"
#include "daemon/util/render.h"
#include "ipc/utf8.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define WORD(text) ((brood_str){text, sizeof(text) - 1})
#define USAGE "ERR there are POST /jobs/NAME and GET /jobs"

/* These are kept from one request to the next, unless they have grown large. */
static struct buffer body;      /* with a NUL after it; the arguments are decoded in place */
static struct buffer arguments; /* of struct resp_string */
static struct buffer reply, json;

static struct resp_string variable(const brood_exchange *exchange, const char *name)
{
    brood_str value = brood_request_variable(brood_request_of(exchange), name);
    return (struct resp_string){value.ptr ?: "", value.len};
}

static void send_json(brood_exchange *exchange, brood_str status, const char *allowed)
{
    brood_response_start(exchange, status);
    brood_response_header(exchange, WORD("Content-Type"), WORD("application/json"));
    if (allowed)
        brood_response_header(exchange, WORD("Allow"), (brood_str){allowed, strlen(allowed)});
    brood_response_expect(exchange, buffer_size(&json));
    brood_response_write(exchange, json.data, buffer_size(&json));
}

static void refuse(brood_exchange *exchange, brood_str status, const char *allowed,
                   const char *cause)
{
    render_error(&json, cause);
    send_json(exchange, status, allowed);
}

static bool read_body(brood_exchange *exchange)
{
    const struct brood_request *request = brood_request_of(exchange);
    size_t size = request->body_size, done = request->body ? size : 0;
    char *bytes = buffer_reserve(&body, size);
    if (request->body) {
        memcpy(bytes, request->body, size);
    } else {
        int fd = brood_request_open_body(exchange);
        for (ssize_t got; fd >= 0 && (got = read(fd, bytes + done, size - done)) > 0;)
            done += (size_t)got;
        if (fd >= 0)
            close(fd);
    }
    bytes[size] = '\0';
    buffer_commit(&body, size);
    return done == size;
}

static void add_argument(const char *bytes, size_t size)
{
    buffer_append(&arguments, &(struct resp_string){bytes, size}, sizeof(struct resp_string));
}

static char *within_body(const char *at)
{
    return body.data + (at - body.data);
}

/* Returns NULL, or what is wrong with the body. Any value but a string keeps the client's own text,
 * so that no number is rounded. */
static const char *read_array(struct json_text_reader *reader, uint64_t most_arguments)
{
    reader->at += utf8_mark_size(reader->at, (size_t)(reader->end - reader->at));
    if (!json_text_take(reader, '['))
        return reader->at == reader->end ? NULL : "it does not begin with [";
    bool is_closed = json_text_take(reader, ']');
    for (size_t count = 0; !is_closed; count++) {
        struct resp_string value;
        if (count == most_arguments)
            return "it has more than max_arguments";
        reader->room = within_body(reader->at);
        if (!json_text_read(reader, &value))
            return reader->fault;
        if (!json_text_take(reader, ',') && !(is_closed = json_text_take(reader, ']')))
            return "expected a comma or ]";
        *within_body(value.bytes + value.size) = '\0';
        add_argument(value.bytes, value.size);
    }
    return reader->at == reader->end ? NULL : "text follows the array";
}

static bool read_arguments(brood_exchange *exchange, const struct conf *conf)
{
    static const char raw[] = "application/octet-stream";
    char cause[256];
    if (!read_body(exchange)) {
        snprintf(cause, sizeof cause, "cannot read the body from its file: %s", strerror(errno));
        brood_response_fail(exchange, cause);
        return false;
    }
    if (strncasecmp(variable(exchange, "CONTENT_TYPE").bytes, raw, strlen(raw)) == 0) {
        add_argument(body.data, buffer_size(&body));
        return true;
    }
    struct json_text_reader reader = {.at = body.data, .end = body.data + body.end};
    const char *fault = read_array(&reader, conf->max_arguments);
    if (fault) {
        snprintf(cause, sizeof cause,
                 "ERR the body must be a JSON array of the arguments, or %s: at byte %td, %s", raw,
                 reader.at - body.data + 1, fault);
        refuse(exchange, WORD("400 Bad Request"), NULL, cause);
    }
    return !fault;
}

static void run(brood_exchange *exchange, const struct job_type *type, const struct conf *conf)
{
    struct job job = {
        .args = (const struct resp_string *)arguments.data,
        .arg_count = buffer_size(&arguments) / sizeof *job.args,
        .reply = {.out = &reply, .resp3 = true, .limit = conf->max_reply},
        .courier = exchange_courier(exchange),
    };
    report_running_job = type;
    job_run(type, &job);
    if (job.has_failed) {
        reply.data[reply.end - strlen("\r\n")] = '\0';
        exchange_fail_quietly(exchange, reply.data + strlen("-ERR "));
        return;
    }
    render_reply(&json, (struct resp_string){reply.data, buffer_size(&reply)}, RENDER_JSON);
    send_json(exchange, WORD("200 OK"), NULL);
}

static void route(brood_exchange *exchange, const struct conf *conf)
{
    static const char prefix[] = "/jobs/";
    struct resp_string method = variable(exchange, "REQUEST_METHOD"),
                       path = variable(exchange, "PATH_INFO");
    bool is_list = resp_is(path, "/jobs") || resp_is(path, prefix);
    if (!is_list && strncmp(path.bytes, prefix, strlen(prefix)) != 0) {
        refuse(exchange, WORD("404 Not Found"), NULL, USAGE);
        return;
    }
    struct resp_string name =
        is_list ? (struct resp_string){"brood.jobs", strlen("brood.jobs")}
                : (struct resp_string){path.bytes + strlen(prefix), path.size - strlen(prefix)};
    const struct job_type *type = job_find(name);
    char cause[JOB_NAME_MAX + 64];
    if (!type) {
        snprintf(cause, sizeof cause, "ERR " JOB_UNKNOWN_FORMAT, JOB_NAME_MAX, name.bytes);
        refuse(exchange, WORD("404 Not Found"), NULL, cause);
    } else if (is_list ? !resp_is(method, "GET") && !resp_is(method, "HEAD")
                       : !resp_is(method, "POST")) {
        refuse(exchange, WORD("405 Method Not Allowed"), is_list ? "GET, HEAD" : "POST", USAGE);
    } else if (is_list || read_arguments(exchange, conf)) {
        run(exchange, type, conf);
    }
}

static void serve(brood_exchange *exchange, void *conf)
{
    route(exchange, conf);
    struct buffer *const all[] = {&body, &arguments, &reply, &json, NULL};
    for (struct buffer *const *buffer = all; *buffer; buffer++) {
        buffer_truncate(*buffer, 0);
        if (buffer_is_large(*buffer))
            buffer_free(*buffer);
    }
}

const struct job_type *http_jobs_application(const struct conf *conf)
{
    static struct exchange_target target = {.serve = serve};
    static const struct job_type type = {.name = "jobs", .run = exchange_run, .context = &target};
    target.context = (void *)conf;
    return &type;
}
