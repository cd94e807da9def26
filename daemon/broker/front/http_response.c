#include "daemon/broker/front/http_response.h"

#include "daemon/broker/front/spill.h"
#include "daemon/util/log.h"
#include "daemon/util/render.h"
#include "daemon/util/timestamp.h"
#include "ipc/frame.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    CLIENT_HAS_GONE = 499, /* nginx's status for it, in the log and the counts */
    OWN_HEADERS_ROOM = 160,
};

/* The head and the body of a response that waits for its end. The body is `start`, then `rest`. */
struct http_held {
    struct buffer start;
    struct spill rest;
    bool has_overflowed;
    size_t text_size;
    char text[];
};

static struct http_site *site_of(const struct http_response *response)
{
    return response->connection->endpoint->site;
}

static const char *phrase_of(unsigned status)
{
    static const struct {
        unsigned status;
        const char *phrase;
    } phrases[] = {{200, "OK"},
                   {400, "Bad Request"},
                   {401, "Unauthorized"},
                   {404, "Not Found"},
                   {405, "Method Not Allowed"},
                   {408, "Request Timeout"},
                   {413, "Content Too Large"},
                   {414, "URI Too Long"},
                   {417, "Expectation Failed"},
                   {431, "Request Header Fields Too Large"},
                   {501, "Not Implemented"},
                   {502, "Bad Gateway"},
                   {503, "Service Unavailable"},
                   {504, "Gateway Timeout"},
                   {505, "HTTP Version Not Supported"}};
    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "Internal Server Error";
}

void http_response_await(struct http_response *response, struct connection *connection,
                         const struct http_head *head, const struct http_peer *peer,
                         const char *visitor)
{
    *response = (struct http_response){
        .state = HTTP_RESPONSE_AWAITED,
        .connection = connection,
        .is_for_head = resp_is(head->method, "HEAD"),
        .is_for_version_0 = !head->minor_version,
        .is_on_unix_socket = peer->kind == HTTP_PEER_UNIX,
        .keeps_alive = head->keeps_alive,
    };
    access_log_begin(&site_of(response)->log, &response->entry, visitor, head);
}

void http_response_make_last(struct http_response *response)
{
    response->keeps_alive = false;
}

/* ---- The head ---- */

/* snprintf would cost more than the rest of a response. */
static char *put_number(char *at, uint64_t number, unsigned base)
{
    char digits[20], *start = digits + sizeof digits;
    do
        *--start = "0123456789abcdef"[number % base];
    while (number /= base);
    return mempcpy(at, start, (size_t)(digits + sizeof digits - start));
}

static const char *own_headers(void)
{
    static struct timestamp stamp;
    return timestamp_now(&stamp, "Server: brood\r\nDate: %a, %d %b %Y %H:%M:%S GMT\r\n", gmtime_r);
}

static void write_head(struct http_response *response, struct resp_string text, uint64_t length)
{
    struct connection *connection = response->connection;
    if (response->state == HTTP_RESPONSE_UNTIL_CLOSE || connection_is_on_its_last(connection))
        response->keeps_alive = false;
    char *start = connection_reserve(connection, text.size + OWN_HEADERS_ROOM);
    if (!start)
        return;
    char *at = stpcpy(put_number(stpcpy(start, "HTTP/1.1 "), response->status, 10), " ");
    at = stpcpy(mempcpy(at, text.bytes, text.size), own_headers());
    if (response->state == HTTP_RESPONSE_CHUNKED)
        at = stpcpy(at, "Transfer-Encoding: chunked\r\n");
    else if (length != HTTP_FRAME_UNKNOWN_LENGTH && response->status != 204)
        at = stpcpy(put_number(stpcpy(at, "Content-Length: "), length, 10), "\r\n");
    if (!response->keeps_alive || response->is_for_version_0)
        at = stpcpy(at,
                    response->keeps_alive ? "Connection: keep-alive\r\n" : "Connection: close\r\n");
    outbox_commit(&connection->outbox, (size_t)(stpcpy(at, "\r\n") - start));
}

static void hold(struct http_response *response, struct resp_string text)
{
    response->state = HTTP_RESPONSE_HELD;
    if (!(response->held = calloc(1, sizeof *response->held + text.size))) {
        connection_break(response->connection);
        return;
    }
    response->held->text_size = text.size;
    memcpy(response->held->text, text.bytes, text.size);
}

void http_response_start(struct http_response *response, const struct http_frame_response *head,
                         const char *text)
{
    bool has_body = !response->is_for_head && http_frame_status_has_body(head->status);
    response->status = head->status;
    response->left = has_body ? head->length : 0;
    if (response->left != HTTP_FRAME_UNKNOWN_LENGTH) {
        response->state = HTTP_RESPONSE_COUNTED;
    } else if (!response->is_for_version_0) {
        response->state = HTTP_RESPONSE_CHUNKED;
    } else if (!response->is_on_unix_socket) {
        response->state = HTTP_RESPONSE_UNTIL_CLOSE;
        connection_reset_if_cut(response->connection);
    } else {
        hold(response, (struct resp_string){text, head->text_size});
        return;
    }
    write_head(response, (struct resp_string){text, head->text_size}, head->length);
}

/* ---- The body ---- */

static bool fits_in_memory(const struct outbox *outbox)
{
    return !outbox_has_file(outbox) && outbox_size(outbox) < spill_threshold();
}

bool http_response_has_room(const struct http_response *response, size_t size)
{
    const struct outbox *outbox = &response->connection->outbox;
    if (response->state == HTTP_RESPONSE_HELD || (size < FRAME_LARGE && fits_in_memory(outbox)))
        return true;
    bool is_blocked = !connection_can_send_through(response->connection);
    return !(is_blocked && connection_keeps_up(response->connection)) &&
           (fits_in_memory(outbox) || outbox_can_spill(outbox, size));
}

static void put(struct http_response *response, struct resp_string bytes, struct buffer *owner)
{
    struct connection *connection = response->connection;
    struct outbox *outbox = &connection->outbox;
    if (!connection_wants_replies(connection) ||
        (!fits_in_memory(outbox) && outbox_can_spill(outbox, bytes.size) &&
         outbox_spill(outbox, bytes.bytes, bytes.size)))
        return;
    if (owner ? !outbox_adopt(outbox, owner) : !outbox_append(outbox, bytes.bytes, bytes.size))
        connection_break(connection);
}

static void put_text(struct http_response *response, const char *text)
{
    put(response, (struct resp_string){text, strlen(text)}, NULL);
}

static void put_held(struct http_held *held, struct resp_string bytes)
{
    if (!held || held->has_overflowed)
        return;
    if (!held->rest.size && buffer_size(&held->start) + bytes.size <= spill_threshold())
        held->has_overflowed = !buffer_try_append(&held->start, bytes.bytes, bytes.size);
    else
        held->has_overflowed = !spill_has_room(&held->rest, bytes.size) ||
                               !spill_append(&held->rest, bytes.bytes, bytes.size);
}

static void begin_chunk(struct http_response *response, size_t size)
{
    if (response->state != HTTP_RESPONSE_CHUNKED || response->chunk_left)
        return;
    char line[24];
    stpcpy(put_number(line, size, 16), "\r\n");
    put_text(response, line);
    response->chunk_left = size;
}

static void count_body(struct http_response *response, size_t size)
{
    response->size += size;
    if (response->state == HTTP_RESPONSE_COUNTED)
        response->left -= size;
    else if (response->state == HTTP_RESPONSE_CHUNKED)
        response->chunk_left -= size;
}

bool http_response_write(struct http_response *response, struct resp_string bytes,
                         struct buffer *owner)
{
    if (!bytes.size || bytes.size > response->left)
        return !bytes.size;
    begin_chunk(response, bytes.size);
    count_body(response, bytes.size);
    if (response->state == HTTP_RESPONSE_HELD)
        put_held(response->held, bytes);
    else
        put(response, bytes, owner);
    if (response->state == HTTP_RESPONSE_CHUNKED)
        put_text(response, "\r\n");
    return true;
}

size_t http_response_pass_on(struct http_response *response, const struct job_offer *offer)
{
    if (response->state == HTTP_RESPONSE_AWAITED || response->state == HTTP_RESPONSE_HELD ||
        offer->left > response->left || !connection_can_send_through(response->connection))
        return 0;
    begin_chunk(response, offer->left);
    const char *trailer = response->chunk_left == offer->size ? "\r\n" : "";
    size_t sent = connection_send_through(response->connection, offer->bytes, offer->size, trailer);
    count_body(response, sent);
    return sent;
}

bool http_response_write_file(struct http_response *response, int fd, uint64_t offset)
{
    bool is_counted = response->state == HTTP_RESPONSE_COUNTED;
    connection_send_file(response->connection, (struct spill){.fd = fd}, offset,
                         is_counted ? response->left : 0);
    if (is_counted) {
        response->size += response->left;
        response->left = 0;
    }
    return is_counted;
}

bool http_response_has_overflowed(const struct http_response *response)
{
    return response->held && response->held->has_overflowed;
}

bool http_response_is_wanted(const struct http_response *response)
{
    return connection_wants_replies(response->connection) &&
           !http_response_has_overflowed(response);
}

/* ---- The end ---- */

static void drop_held(struct http_response *response)
{
    if (!response->held)
        return;
    buffer_free(&response->held->start);
    spill_close(&response->held->rest);
    free(response->held);
    response->held = NULL;
}

static void conclude(struct http_response *response)
{
    struct http_site *site = site_of(response);
    site->responses[response->status - HTTP_FIRST_STATUS]++;
    access_log_end(&site->log, &response->entry, response->status, response->size);
    response->state = HTTP_RESPONSE_DONE;
    if (!response->keeps_alive)
        connection_hang_up(response->connection);
    connection_touch(response->connection);
}

static void send_held(struct http_response *response)
{
    struct http_held *held = response->held;
    response->state = HTTP_RESPONSE_COUNTED;
    write_head(response, (struct resp_string){held->text, held->text_size}, response->size);
    if (!outbox_adopt(&response->connection->outbox, &held->start))
        connection_break(response->connection);
    connection_send_file(response->connection, held->rest, 0, held->rest.size);
    held->rest = (struct spill){0};
    drop_held(response);
}

void http_response_end(struct http_response *response)
{
    if (response->state == HTTP_RESPONSE_HELD && !http_response_is_wanted(response)) {
        if (connection_wants_replies(response->connection))
            log_print(LOG_ERR,
                      "a response of unknown length to an HTTP/1.0 client on a Unix socket "
                      "must fit in a file within max_spill; have the proxy use HTTP/1.1");
        http_response_fail(response, 500, "ERR the response is larger than max_spill");
        return;
    }
    if (response->state == HTTP_RESPONSE_HELD)
        send_held(response);
    else if (response->state == HTTP_RESPONSE_CHUNKED)
        put_text(response, "0\r\n\r\n");
    else if (response->state == HTTP_RESPONSE_COUNTED && response->left)
        response->keeps_alive = false;
    conclude(response);
}

static void send_own(struct http_response *response, unsigned status, const char *content_type,
                     struct resp_string body)
{
    char text[256];
    const char *more = status == 401   ? "WWW-Authenticate: Bearer\r\n"
                       : status == 405 ? "Allow: GET, HEAD\r\n"
                       : status == 503 ? "Retry-After: 1\r\n"
                                       : "";
    int size = snprintf(text, sizeof text, "%s\r\nContent-Type: %s\r\n%s", phrase_of(status),
                        content_type, more);
    struct http_frame_response head = {
        .length = body.size, .text_size = (uint32_t)size, .status = (uint16_t)status};
    http_response_start(response, &head, text);
    if (!response->is_for_head)
        http_response_write(response, body, NULL);
    conclude(response);
}

void http_response_send(struct http_response *response, unsigned status, const char *content_type,
                        const char *body)
{
    send_own(response, status, content_type, (struct resp_string){body, strlen(body)});
}

/* What has been sent still goes out, since it may end with earlier responses. */
static void cut_short(struct http_response *response)
{
    if (response->state == HTTP_RESPONSE_UNTIL_CLOSE)
        connection_cut(response->connection);
    if (response->state != HTTP_RESPONSE_COUNTED || response->left)
        response->keeps_alive = false;
    conclude(response);
}

void http_response_fail(struct http_response *response, unsigned status, const char *detail)
{
    const struct http_site *site = site_of(response);
    if (response->state == HTTP_RESPONSE_HELD) {
        drop_held(response);
        response->state = HTTP_RESPONSE_AWAITED;
        response->size = 0;
    }
    if (response->state != HTTP_RESPONSE_AWAITED) {
        cut_short(response);
    } else if (!connection_wants_replies(response->connection)) {
        response->status = CLIENT_HAS_GONE;
        conclude(response);
    } else if (site->answer || site->settings->application) {
        /* A client that has sent something wrong is told what, and a visitor nothing of a failure.
         */
        char text[256];
        bool explains = status < 500 || status == 501 || status == 505;
        snprintf(text, sizeof text, "%s%s%s\n", phrase_of(status), explains ? ": " : "",
                 explains ? detail : "");
        http_response_send(response, status, "text/plain; charset=utf-8", text);
    } else {
        /* It has room for the longest error with each byte escaped, so it never grows. */
        static char text[RENDER_ERROR_ROOM];
        struct buffer body = {.data = text, .capacity = sizeof text};
        render_error(&body, detail);
        send_own(response, status, "application/json",
                 (struct resp_string){text, buffer_size(&body)});
    }
}

size_t http_response_write_refusal(enum refusal refusal, const char *cause, char *text,
                                   size_t capacity)
{
    (void)cause;
    if (refusal == REFUSAL_NONE)
        return 0;
    return (size_t)snprintf(text, capacity,
                            "HTTP/1.1 503 Service Unavailable\r\n%sRetry-After: 1\r\n"
                            "Content-Length: 0\r\nConnection: close\r\n\r\n",
                            own_headers());
}
