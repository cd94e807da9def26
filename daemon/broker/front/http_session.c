#include "daemon/broker/front/http_session.h"

#include "daemon/broker/front/http_job.h"
#include "daemon/broker/front/pressure.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define SLOWEST_BYTES_A_SECOND \
    1024.0 /* each such part of a body puts its deadline off by a second */

#define PAUSE_SECONDS 0.05 /* after this, an upload keeps no part of a block in memory */

enum { REQUESTS_AT_ONCE = 16 };

enum session_state { SESSION_IDLE, SESSION_HEAD, SESSION_BODY };

/* It is SESSION_IDLE while its job runs. */
struct session {
    struct http_client client;
    enum session_state state;
    double since;     /* the request's first byte */
    bool is_too_late; /* that came after its pool began to close */
    struct http_parser parser;
    struct http_peer peer;
};

static const struct http_site *site_of(const struct session *session)
{
    return session->client.connection.endpoint->site;
}

static struct resp_string input_of(const struct session *session)
{
    const struct buffer *input = &session->client.connection.inbox.buffer;
    return (struct resp_string){buffer_bytes(input), buffer_size(input)};
}

static void await_response(struct session *session, const struct http_head *head,
                           const char *visitor)
{
    struct http_client *client = &session->client;
    http_response_await(&client->response, &client->connection, head, &session->peer, visitor);
}

/* Whatever follows a request that has not been read to its end cannot be told from that request. */
static void refuse(struct session *session, struct http_fault fault)
{
    struct http_client *client = &session->client;
    if (client->response.state == HTTP_RESPONSE_DONE)
        await_response(session, &(struct http_head){.minor_version = 1}, session->peer.client.host);
    if (session->state != SESSION_IDLE) {
        http_response_make_last(&client->response);
        connection_refuse(&client->connection, REFUSAL_NONE, NULL);
    }
    session->state = SESSION_IDLE;
    http_request_clear(&client->request, true);
    http_response_fail(&client->response, fault.status, fault.cause);
}

/* The time that it takes depends on the token's length alone. */
static bool has_token(const struct http_head *head, const char *token)
{
    static const char scheme[] = "Bearer ";
    struct resp_string given = http_parser_find_header(head, "Authorization");
    if (given.size < sizeof scheme || strncasecmp(given.bytes, scheme, strlen(scheme)) != 0)
        return false;
    given = (struct resp_string){given.bytes + strlen(scheme), given.size - strlen(scheme)};
    size_t size = strlen(token);
    volatile size_t difference = size ^ given.size;
    for (size_t i = 0; i < size; i++)
        difference |= (unsigned char)(token[i] ^ given.bytes[i % given.size]);
    return !difference;
}

static void answer_by_itself(struct session *session, const struct http_head *head)
{
    if (session->state != SESSION_IDLE ||
        !(resp_is(head->method, "GET") || resp_is(head->method, "HEAD"))) {
        refuse(session, (struct http_fault){405, "only GET is answered here, with no body"});
        return;
    }
    const char *query = memchr(head->target.bytes, '?', head->target.size);
    struct resp_string path = {head->target.bytes,
                               query ? (size_t)(query - head->target.bytes) : head->target.size};
    struct http_answer answer = site_of(session)->answer(path);
    if (answer.body)
        http_response_send(&session->client.response, answer.status, answer.content_type,
                           answer.body);
    else
        refuse(session, (struct http_fault){503, "the broker is out of memory"});
    free(answer.body);
}

static void begin_request(struct session *session, const struct http_head *head)
{
    struct http_client *client = &session->client;
    const struct conf_pool *settings = site_of(session)->settings;
    struct http_visitor visitor =
        http_peer_visitor(&session->peer, head, &settings->trusted_proxies);
    await_response(session, head, visitor.address.host);
    session->state = session->parser.state == HTTP_PARSER_BODY ? SESSION_BODY : SESSION_IDLE;
    if (site_of(session)->answer) {
        answer_by_itself(session, head);
        return;
    }
    struct http_fault fault =
        settings->token && !has_token(head, settings->token)
            ? (struct http_fault){401, "this pool needs the header Authorization: Bearer TOKEN"}
            : http_request_begin(&client->request, &client->connection.account, head,
                                 &session->peer, &visitor);
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    if (fault.status)
        refuse(session, fault);
    else if (session->state == SESSION_IDLE)
        http_job_submit(client, session->is_too_late);
    else if (head->expects_continue &&
             !outbox_append(&client->connection.outbox, go_on, strlen(go_on)))
        connection_break(&client->connection);
}

/* A refusal drops the input, which the head points into, so that is done with by then. */
static enum http_progress read_head(struct session *session)
{
    struct connection *connection = &session->client.connection;
    if (session->state == SESSION_IDLE) {
        session->state = SESSION_HEAD;
        session->since = events_now;
        session->is_too_late = connection_is_too_late(connection);
    }
    if (session->peer.kind == HTTP_PEER_UNKNOWN)
        http_peer_identify(&session->peer, connection->reader.fd);
    size_t used;
    struct http_head head;
    enum http_progress progress =
        http_parser_read_head(&session->parser, input_of(session), &used, &head);
    inbox_consume(&connection->inbox, used);
    if (progress == HTTP_COMPLETE) {
        begin_request(session, &head);
    } else if (progress == HTTP_FAULTY) {
        await_response(session, &head, session->peer.client.host);
        refuse(session, session->parser.fault);
    } else if (!input_of(session).size) {
        session->state = SESSION_IDLE;
    }
    return progress;
}

static bool flush_body(struct session *session)
{
    struct http_fault fault = http_request_flush(&session->client.request);
    if (fault.status)
        refuse(session, fault);
    return !fault.status;
}

static enum http_progress parse_body(struct session *session, struct resp_string input,
                                     size_t *used)
{
    return http_parser_read_body(&session->parser, input, used, http_request_add_body,
                                 &session->client.request);
}

static void act_on_body(struct session *session, enum http_progress progress)
{
    if (progress == HTTP_FAULTY) {
        refuse(session, session->parser.fault);
    } else if (progress == HTTP_COMPLETE && flush_body(session)) {
        session->state = SESSION_IDLE;
        http_job_submit(&session->client, session->is_too_late);
    }
}

static enum http_progress read_body(struct session *session)
{
    size_t used;
    enum http_progress progress = parse_body(session, input_of(session), &used);
    inbox_consume(&session->client.connection.inbox, used);
    act_on_body(session, progress);
    return progress;
}

static struct iovec lend_room(struct connection *connection)
{
    struct session *session = (struct session *)connection;
    return session->state == SESSION_BODY ? http_request_room(&session->client.request)
                                          : (struct iovec){0};
}

/* The room ends with the body at the latest, so all of these bytes are used. */
static void take_input(struct connection *connection, const char *bytes, size_t size)
{
    struct session *session = (struct session *)connection;
    size_t used;
    act_on_body(session, parse_body(session, (struct resp_string){bytes, size}, &used));
}

static enum input_state admit(struct connection *connection)
{
    struct session *session = (struct session *)connection;
    for (int count = 0; connection->state == CONNECTION_OPEN && input_of(session).size; count++) {
        if (count == REQUESTS_AT_ONCE ||
            (session->state == SESSION_IDLE && !pressure_admits_request(connection)))
            return INPUT_LEFT;
        if ((session->state == SESSION_BODY ? read_body(session) : read_head(session)) !=
            HTTP_COMPLETE)
            break;
    }
    if (session->state != SESSION_IDLE && connection->peer_is_done &&
        connection->state == CONNECTION_OPEN)
        refuse(session, (struct http_fault){400, "the input ends in the middle of a request"});
    return session->state == SESSION_IDLE ? INPUT_EXHAUSTED : INPUT_UNFINISHED;
}

/* The connection's last words will say 503. */
static size_t give_up_input(struct connection *connection)
{
    struct session *session = (struct session *)connection;
    if (session->state == SESSION_BODY)
        http_request_clear(&session->client.request, true);
    return 0;
}

/* A limit of 0 is none. */
static double left_of(double limit, double since)
{
    return limit ? since + limit - events_now : INFINITY;
}

/* Returns the seconds until it should be called again. */
static double flush_if_paused(struct session *session)
{
    if (session->state != SESSION_BODY || !http_request_has_unwritten(&session->client.request))
        return INFINITY;
    double left = left_of(PAUSE_SECONDS, session->client.connection.active_at);
    if (left > 0)
        return left;
    return flush_body(session) ? INFINITY : 0;
}

static double enforce_deadlines(struct connection *connection)
{
    struct session *session = (struct session *)connection;
    const struct conf_pool *settings = site_of(session)->settings;
    bool has_output = outbox_has_output(&connection->outbox);
    bool is_reading = session->state != SESSION_IDLE && connection->state == CONNECTION_OPEN;
    if (!has_output && connection->pipeline.count)
        return INFINITY;

    double left =
        left_of(has_output || is_reading ? settings->client_timeout : settings->keep_alive,
                connection->active_at);
    if (is_reading) {
        uint64_t received =
            session->state == SESSION_BODY ? session->client.request.frame.body_size : 0;
        left = fmin(left, left_of(settings->client_timeout,
                                  session->since + (double)received / SLOWEST_BYTES_A_SECOND));
    }
    if (left > 0)
        return is_reading ? fmin(left, flush_if_paused(session)) : left;
    if (is_reading && !has_output)
        refuse(session,
               (struct http_fault){408, "the request did not arrive within client_timeout"});
    else
        connection_cut(connection);
    return 0;
}

static void release(struct connection *connection)
{
    struct http_client *client = (struct http_client *)connection;
    if (client->response.state != HTTP_RESPONSE_DONE)
        http_response_fail(&client->response, 500, "");
    http_request_clear(&client->request, true);
}

const struct protocol http_session_protocol = {
    .session_size = sizeof(struct session),
    .is_serial = true,
    .admit = admit,
    .lend_room = lend_room,
    .take_input = take_input,
    .give_up_input = give_up_input,
    .write_refusal = http_response_write_refusal,
    .enforce_deadlines = enforce_deadlines,
    .release = release,
};
