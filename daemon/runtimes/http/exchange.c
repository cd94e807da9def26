#include "daemon/runtimes/http/exchange.h"

#include "daemon/runtimes/error_log.h"
#include "daemon/runtimes/http/variables.h"
#include "daemon/util/log.h"
#include "ipc/digits.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LARGEST_PART = 256 << 10,
    WORTH_A_PART = 64 << 10, /* more than this is sent from where it lies, and not gathered */
};

enum exchange_state {
    EXCHANGE_NEW,
    EXCHANGE_HEADERS, /* the response has its status */
    EXCHANGE_BODY,    /* its headers are complete */
    EXCHANGE_LEAVING, /* and have been sent */
    EXCHANGE_FAILED,
};

/* From EXCHANGE_HEADERS until EXCHANGE_LEAVING, the job's reply begins with room for `head`.
 * written <= head.length */
struct brood_exchange {
    struct job *job;
    struct variables variables;
    enum exchange_state state;
    struct http_frame_response head;
    uint64_t written;
    bool client_has_gone;
};

static struct buffer *pending(const brood_exchange *exchange)
{
    return exchange->job->reply.out;
}

static size_t largest_part(const brood_exchange *exchange)
{
    size_t limit = exchange->job->reply.limit;
    return limit && limit < LARGEST_PART ? limit : LARGEST_PART;
}

static struct resp_string inner(brood_str text)
{
    return (struct resp_string){text.ptr, text.len};
}

const struct brood_request *brood_request_of(const brood_exchange *exchange)
{
    return &exchange->variables.request;
}

brood_str brood_request_variable(const struct brood_request *request, const char *name)
{
    for (size_t i = 0; i < request->variable_count; i++)
        if (strcmp(request->variables[i].name.ptr, name) == 0)
            return request->variables[i].value;
    return (brood_str){NULL, 0};
}

int brood_request_open_body(brood_exchange *exchange)
{
    int fd = exchange->job->courier->fetch_file();
    if (fd >= 0)
        lseek(fd, 0, SEEK_SET);
    return fd;
}

bool brood_response_has_left(const brood_exchange *exchange)
{
    return exchange->state >= EXCHANGE_LEAVING;
}

bool brood_response_is_abandoned(const brood_exchange *exchange)
{
    return exchange->client_has_gone;
}

void brood_response_retire_after(brood_exchange *exchange)
{
    if (exchange->job->courier->retire)
        exchange->job->courier->retire();
}

static brood_str trim(brood_str text)
{
    while (text.len && (*text.ptr == ' ' || *text.ptr == '\t'))
        text.ptr++, text.len--;
    while (text.len && (text.ptr[text.len - 1] == ' ' || text.ptr[text.len - 1] == '\t'))
        text.len--;
    return text;
}

static const char *add_line(brood_exchange *exchange, brood_str name, brood_str value)
{
    size_t size = name.len + (name.len ? 2 : 0) + value.len + 2;
    size_t most =
        largest_part(exchange) < HTTP_FRAME_MAX_TEXT ? largest_part(exchange) : HTTP_FRAME_MAX_TEXT;
    if (exchange->head.text_size + size > most)
        return "the headers are larger than 64 KiB, or than max_reply";
    char *at = buffer_reserve(pending(exchange), size);
    if (name.len)
        at = mempcpy(mempcpy(at, name.ptr, name.len), ": ", 2);
    mempcpy(mempcpy(at, value.ptr, value.len), "\r\n", 2);
    buffer_commit(pending(exchange), size);
    exchange->head.text_size += (uint32_t)size;
    return NULL;
}

const char *brood_response_start(brood_exchange *exchange, brood_str status)
{
    uint64_t code;
    if (brood_response_has_left(exchange))
        return "the headers have already been sent";
    if (status.len < 3 || !digits_read(status.ptr, 3, 3, &code) || code < 200 || code > 599 ||
        (status.len > 3 && status.ptr[3] != ' ') || !http_frame_is_value(inner(status)))
        return "a status is a code from 200 to 599, a space and a phrase on one line";
    exchange->state = EXCHANGE_HEADERS;
    exchange->head =
        (struct http_frame_response){.length = HTTP_FRAME_UNKNOWN_LENGTH, .status = (uint16_t)code};
    exchange->written = 0;
    buffer_truncate(pending(exchange), 0);
    buffer_append(pending(exchange), &exchange->head, sizeof exchange->head);
    return add_line(exchange, (brood_str){"", 0},
                    trim((brood_str){status.ptr + 3, status.len - 3}));
}

const char *brood_response_header(brood_exchange *exchange, brood_str name, brood_str value)
{
    if (exchange->state != EXCHANGE_HEADERS)
        return "a header must follow the status and precede the body";
    if (!http_frame_is_name(inner(name)))
        return "a header's name may have only letters, digits and marks such as -";
    if (!http_frame_is_value(inner(value)))
        return "a header's value may have no line break or other control character";
    value = trim(value);
    if (!http_frame_is_servers_header(inner(name)))
        return add_line(exchange, name, value);
    if (!resp_is(inner(name), "Content-Length"))
        return NULL;
    uint64_t length, earlier = exchange->head.length;
    if (!digits_read(value.ptr, value.len, 18, &length) ||
        (earlier != HTTP_FRAME_UNKNOWN_LENGTH && earlier != length))
        return "Content-Length must be one number";
    exchange->head.length = length;
    return NULL;
}

static bool has_body(const brood_exchange *exchange)
{
    return http_frame_status_has_body(exchange->head.status) &&
           strcmp(exchange->variables.method, "HEAD") != 0;
}

/* An application may leave the body out for a HEAD, so there an empty one says nothing. */
void brood_response_expect(brood_exchange *exchange, uint64_t length)
{
    if (!brood_response_has_left(exchange) && exchange->head.length == HTTP_FRAME_UNKNOWN_LENGTH &&
        http_frame_status_has_body(exchange->head.status) && (length || has_body(exchange)) &&
        length >= exchange->written)
        exchange->head.length = length;
}

static bool wants_more(const brood_exchange *exchange)
{
    return exchange->state != EXCHANGE_NEW && exchange->state != EXCHANGE_FAILED &&
           !exchange->client_has_gone && exchange->written < exchange->head.length &&
           has_body(exchange);
}

static void seal_head(brood_exchange *exchange)
{
    if (!brood_response_has_left(exchange))
        memcpy(buffer_bytes(pending(exchange)), &exchange->head, sizeof exchange->head);
    exchange->state = EXCHANGE_LEAVING;
}

static void send_part(brood_exchange *exchange, const char *bytes, size_t size, bool is_urgent)
{
    if (size && !exchange->client_has_gone)
        exchange->client_has_gone = !exchange->job->courier->send_part(bytes, size, is_urgent);
}

static void send_pending(brood_exchange *exchange, bool is_urgent)
{
    if (exchange->state == EXCHANGE_NEW || exchange->state == EXCHANGE_FAILED)
        return;
    seal_head(exchange);
    send_part(exchange, buffer_bytes(pending(exchange)), buffer_size(pending(exchange)), is_urgent);
    buffer_truncate(pending(exchange), 0);
}

bool brood_response_flush(brood_exchange *exchange)
{
    send_pending(exchange, true);
    return wants_more(exchange);
}

void brood_response_release(brood_exchange *exchange)
{
    if (exchange->written == exchange->head.length)
        send_pending(exchange, false);
}

bool brood_response_write(brood_exchange *exchange, const char *ptr, size_t len)
{
    if (exchange->state == EXCHANGE_HEADERS)
        exchange->state = EXCHANGE_BODY;
    if (!wants_more(exchange))
        return false;
    /* The client would take anything past the stated length for the next response. */
    if (len > exchange->head.length - exchange->written)
        len = exchange->head.length - exchange->written;
    exchange->written += len;

    size_t most = largest_part(exchange);
    if (len < WORTH_A_PART && buffer_size(pending(exchange)) + len <= most) {
        buffer_append(pending(exchange), ptr, len);
        return wants_more(exchange);
    }
    send_pending(exchange, false);
    for (size_t done = 0; done < len; done += most)
        send_part(exchange, ptr + done, len - done < most ? len - done : most, true);
    return wants_more(exchange);
}

bool brood_response_file(brood_exchange *exchange, int fd, uint64_t offset, uint64_t size)
{
    if (exchange->state != EXCHANGE_HEADERS)
        return false;
    brood_response_expect(exchange, size);
    if (!has_body(exchange))
        return true;
    const struct job_courier *courier = exchange->job->courier;
    if (size < exchange->head.length || !courier->send_file || !courier->send_file(fd))
        return false;
    exchange->state = EXCHANGE_BODY;
    exchange->head.body_is_file = true;
    exchange->head.file_offset = offset;
    exchange->written = exchange->head.length;
    return true;
}

void exchange_fail_quietly(brood_exchange *exchange, const char *cause)
{
    exchange->state = EXCHANGE_FAILED;
    job_fail(exchange->job, "%s", cause);
}

/* The query is left out, since it may hold what should not be logged. */
void brood_response_fail(brood_exchange *exchange, const char *cause)
{
    if (exchange->state == EXCHANGE_FAILED)
        return;
    const char *target = exchange->variables.target;
    size_t path_size = strcspn(target, "?");
    if (error_log_claim())
        log_print(LOG_ERR, "%s %.*s failed: %s", exchange->variables.method,
                  path_size < 256 ? (int)path_size : 256, target, cause);
    exchange_fail_quietly(exchange, cause);
}

static void conclude(brood_exchange *exchange)
{
    char cause[128];
    uint64_t length = exchange->head.length;
    if (exchange->state == EXCHANGE_NEW) {
        brood_response_fail(exchange, "the application gave no response");
    } else if (wants_more(exchange) && length != HTTP_FRAME_UNKNOWN_LENGTH) {
        snprintf(cause, sizeof cause,
                 "the body has %" PRIu64 " bytes, and its Content-Length says %" PRIu64,
                 exchange->written, length);
        brood_response_fail(exchange, cause);
    } else if (exchange->state != EXCHANGE_FAILED) {
        brood_response_expect(exchange, exchange->written);
        seal_head(exchange);
    }
}

void exchange_run(struct job *job, void *target)
{
    const struct exchange_target *application = target;
    brood_exchange exchange = {.job = job};
    error_log_note_application();
    if (variables_read(&exchange.variables, job->args[0], application->script_name))
        application->serve(&exchange, application->context);
    else
        brood_response_start(&exchange, (brood_str){"404 Not Found", strlen("404 Not Found")});
    conclude(&exchange);
}

const struct job_courier *exchange_courier(const brood_exchange *exchange)
{
    return exchange->job->courier;
}
