#include "daemon/broker/front/http_job.h"

#include "daemon/broker/container.h"
#include "daemon/broker/front/descriptors.h"
#include "daemon/broker/front/request.h"
#include "daemon/broker/front/spares.h"
#include "daemon/util/log.h"
#include "daemon/util/render.h"
#include "ipc/frame.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct request *request_of(struct job *job)
{
    return CONTAINER_OF(job, struct request, job);
}

static struct http_client *client_of(struct job *job)
{
    return CONTAINER_OF(request_of(job)->connection, struct http_client, connection);
}

/* A proxy sends any visitor's request down any of its connections. So a connection is charged only
 * the expected cost, or one visitor's slow request would delay the next visitor's. */
static void finish(struct job *job, enum outcome outcome)
{
    struct http_client *client = client_of(job);
    if (client->reply_file)
        close(client->reply_file);
    client->reply_file = 0;
    http_request_clear(&client->request, false);
    source_finish(job, outcome, job->cost);
    request_complete_with(request_of(job), NULL, 0);
}

static void fail(struct job *job, enum outcome outcome, const char *cause)
{
    static const unsigned statuses[] = {[OUTCOME_ERROR] = 500,
                                        [OUTCOME_CRASHED] = 502,
                                        [OUTCOME_TIMEOUT] = 504,
                                        [OUTCOME_OVERLOADED] = 503,
                                        [OUTCOME_DROPPED] = 503};
    char text[LOG_LINE_MAX + 32];
    snprintf(text, sizeof text, "%s %s", job_outcome_word(outcome), cause);
    http_response_fail(&client_of(job)->response, statuses[outcome], text);
    finish(job, outcome);
}

static enum job_room make_room(struct job *job, size_t size, bool may_wait, char **room)
{
    const struct http_response *response = &client_of(job)->response;
    bool is_wanted = http_response_is_wanted(response);
    if (is_wanted && size && may_wait && !http_response_has_room(response, size))
        return JOB_ROOM_LATER;
    return request_make_room(request_of(job), size + !is_wanted, is_wanted ? SIZE_MAX : 0, may_wait,
                             room);
}

/* After a part has been lost, the rest would leave a gap in the body. */
static size_t pass_on(struct job *job, const struct job_offer *offer)
{
    return request_of(job)->state == REQUEST_DOOMED
               ? 0
               : http_response_pass_on(&client_of(job)->response, offer);
}

/* Takes the head off the front of `bytes`. */
static bool take_head(struct http_client *client, struct resp_string *bytes)
{
    struct http_frame_response head;
    if (!http_frame_read_response(bytes->bytes, bytes->size, &head) ||
        (head.body_is_file && (!client->reply_file || head.length == HTTP_FRAME_UNKNOWN_LENGTH)))
        return false;
    http_response_start(&client->response, &head, bytes->bytes + sizeof head);
    size_t size = sizeof head + head.text_size;
    *bytes = (struct resp_string){bytes->bytes + size, bytes->size - size};
    if (head.body_is_file) {
        http_response_write_file(&client->response, client->reply_file, head.file_offset);
        client->reply_file = 0;
    }
    return true;
}

/* `owner` holds the bytes, or is NULL. */
static bool take_bytes(struct http_client *client, struct resp_string bytes, struct buffer *owner)
{
    bool is_first = client->response.state == HTTP_RESPONSE_AWAITED;
    return (!is_first || take_head(client, &bytes)) &&
           http_response_write(&client->response, bytes, is_first ? NULL : owner);
}

/* The bytes are a RESP error. */
static void take_error(struct http_client *client, struct resp_string bytes)
{
    char text[RENDER_LONGEST_ERROR + 1];
    bool is_line = bytes.size > strlen("-\r\n");
    snprintf(text, sizeof text, "%.*s", is_line ? (int)(bytes.size - strlen("-\r\n")) : 0,
             is_line ? bytes.bytes + 1 : "");
    http_response_fail(&client->response, 500, text);
}

/* An unknown job or a bad argument is an error over RESP, and so it is here. An application's own
 * statuses are its business. */
static bool is_refusal(const struct http_client *client)
{
    return !client->connection.endpoint->site->settings->application &&
           client->response.status >= 400;
}

static bool take_reply(struct job *job, const struct job_reply *reply)
{
    struct request *request = request_of(job);
    struct http_client *client = client_of(job);
    struct buffer arrived = reply->bytes ? (struct buffer){0} : request_take_arrived(request);
    struct resp_string bytes = {reply->bytes ?: buffer_bytes(&arrived), reply->size};
    bool is_error = reply->is_last && reply->outcome == OUTCOME_ERROR;
    bool is_lost =
        request->state == REQUEST_DOOMED || !connection_wants_replies(&client->connection);
    bool is_sound = true;

    if (is_error)
        take_error(client, bytes);
    else if (!is_lost)
        is_sound = take_bytes(client, bytes, reply->bytes ? NULL : &arrived);
    spares_release(&arrived);
    connection_touch(&client->connection);
    if (!is_sound || !reply->is_last)
        return is_sound;

    /* A response that has given up by itself knows its own cause. */
    if (!is_error && is_lost && !http_response_has_overflowed(&client->response))
        http_response_fail(&client->response, 500, "ERR the broker has no memory for the response");
    else if (!is_error)
        http_response_end(&client->response);
    finish(job, !is_lost && is_refusal(client) ? OUTCOME_ERROR : reply->outcome);
    return true;
}

static void describe(const struct job *job, char *name, size_t size)
{
    http_request_describe(job->bytes, name, size);
}

/* All of an application's requests count under its section's name. */
static struct resp_string name_of(const struct job *job, char room[JOB_NAME_ROOM])
{
    const struct connection *connection = CONTAINER_OF(job, struct request, job)->connection;
    const char *application = connection->endpoint->site->settings->application;
    return application ? (struct resp_string){application, strlen(application)}
                       : http_request_job_name(job->bytes, room, JOB_NAME_ROOM);
}

static int lend_file(struct job *job)
{
    const struct http_request *request = &client_of(job)->request;
    return request->frame.body_is_file ? request->body.fd : -1;
}

/* Reading any other kind of file could block the broker. */
static bool take_file(struct job *job, int fd)
{
    struct http_client *client = client_of(job);
    struct stat file;
    if (client->reply_file || fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) ||
        !descriptors_leave_enough(fd))
        return false;
    client->reply_file = fd;
    return true;
}

static const struct job_handler handler = {make_room, take_reply, fail,    describe,
                                           lend_file, take_file,  name_of, pass_on};

void http_job_submit(struct http_client *client, bool is_too_late)
{
    struct connection *connection = &client->connection;
    struct request *request = request_new_job_of(connection, http_request_finish(&client->request));
    if (!request)
        return;
    struct job *job = &request->job;
    job->handler = &handler;
    job->name_hash = client->request.route;
    job->kind = FRAME_JOB_HTTP;
    job->row = 0;
    request_submit(request, is_too_late);
}
