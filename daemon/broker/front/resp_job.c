#include "daemon/broker/front/resp_job.h"

#include "daemon/broker/container.h"
#include "daemon/broker/front/request.h"
#include "daemon/broker/in_force.h"
#include "daemon/util/job_name.h"
#include "daemon/util/log.h"
#include "ipc/frame.h"
#include "ipc/resp_reply.h"
#include "ipc/resp_write.h"

#include <stdio.h>

#define WAIT_SECONDS 0.004
#define WAIT_SECONDS_A_BYTE 4e-9

static struct request *request_of(struct job *job)
{
    return CONTAINER_OF(job, struct request, job);
}

static void refuse(struct job *job, enum outcome outcome, const char *cause)
{
    /* It has room for the longest error, so that writing one allocates nothing. */
    char text[LOG_LINE_MAX + 32];
    struct buffer reply = {.data = text, .capacity = sizeof text};
    if (outcome != OUTCOME_DROPPED)
        resp_write_error(&(struct resp_writer){.out = &reply}, "%s %.*s", job_outcome_word(outcome),
                         LOG_LINE_MAX, cause);
    request_complete_with(request_of(job), text, buffer_size(&reply));
}

static inline void finish(struct job *job, enum outcome outcome, uint32_t cost)
{
    if (job->kind >= FRAME_JOB_FILE_RESP2)
        passed_files_release(request_of(job)->connection->inbox.files, job);
    source_finish(job, outcome, cost);
}

static void fail(struct job *job, enum outcome outcome, const char *cause)
{
    finish(job, outcome, 0);
    refuse(job, outcome, cause);
}

/* Copies the line that starts the offer, and returns its size if it says that the rest is one
 * string.
 */
static size_t copy_string_line(const struct job_offer *offer, char *line, size_t capacity)
{
    memcpy(line, offer->bytes, capacity);
    const char *feed = memchr(line, '\n', capacity);
    size_t size = feed ? (size_t)(feed + 1 - line) : 0;
    char right[32];
    int right_size = snprintf(right, sizeof right, "$%zu\r\n", offer->size - size - strlen("\r\n"));
    bool is_string = size == (size_t)right_size && memcmp(line, right, size) == 0 &&
                     memcmp(offer->bytes + offer->size - 2, "\r\n", 2) == 0;
    return is_string ? size : 0;
}

/* Only a reply that is one string goes straight to the client. Its framing is the broker's own. */
static size_t pass_on(struct job *job, const struct job_offer *offer)
{
    struct request *request = request_of(job);
    char line[sizeof "$1073741824\r\n"];
    size_t start = 0, end = offer->size - strlen("\r\n");
    if (!offer->is_last || offer->size != offer->left)
        return 0;
    if (!request->has_left) {
        if (!request_can_leave(request) || !(start = copy_string_line(offer, line, sizeof line)))
            return 0;
        request_leave(request, line, start);
    }
    size_t sent =
        connection_send_through(request->connection, offer->bytes + start, end - start, "\r\n");
    return start + sent == end ? offer->size : start + sent;
}

/* Waiting for a quick client saves a copy. That matters little beside a job that has taken long,
 * and is not worth keeping a worker for much longer than the copy would. */
static bool is_worth_waiting(struct job *job, size_t size)
{
    return events_now - job->handed_at < WAIT_SECONDS + (double)size * WAIT_SECONDS_A_BYTE &&
           connection_keeps_up(request_of(job)->connection);
}

/* One frame has been held to the max_reply of the generation that ran the job. */
static enum job_room make_room(struct job *job, size_t size, bool may_wait, char **room)
{
    struct request *request = request_of(job);
    if (request->has_left && may_wait && is_worth_waiting(job, size))
        return JOB_ROOM_LATER;
    size_t most = size && buffer_size(&request->reply) ? in_force->max_reply : SIZE_MAX;
    return request_make_room(request, size, most, may_wait, room);
}

static bool is_one_value(const char *reply, size_t size)
{
    struct resp_progress progress = {0};
    return resp_measure_reply(&progress, reply, size) == RESP_COMPLETE && progress.size == size;
}

static bool take_reply(struct job *job, const struct job_reply *reply)
{
    struct request *request = request_of(job);
    if (reply->bytes) {
        if (!is_one_value(reply->bytes, reply->size))
            return false;
        finish(job, reply->outcome, reply->cost);
        request_complete_with(request, reply->bytes, reply->size);
        return true;
    }
    request_add_arrived(request, reply->is_last && reply->outcome == OUTCOME_ERROR);
    if (!reply->is_last)
        return true;
    bool is_wanted = connection_wants_replies(request->connection);
    if (is_wanted && request->state == REQUEST_DOOMED) {
        fail(job, OUTCOME_ERROR,
             "the job ran, but its reply is larger than max_reply or than the broker has memory "
             "for");
        return true;
    }
    char *bytes = buffer_bytes(&request->reply);
    size_t size = buffer_size(&request->reply);
    if (request->has_left && size)
        mempcpy(bytes + size - 2, "\r\n", 2);
    else if (is_wanted && !request->has_left && !is_one_value(bytes, size))
        return false;
    finish(job, reply->outcome, reply->cost);
    request_complete(request);
    return true;
}

static void describe(const struct job *job, char *name, size_t size)
{
    struct resp_string word = resp_name(job->bytes, job->size);
    snprintf(name, size, "%.*s", (int)(word.size < size ? word.size : size), word.bytes);
}

static int lend_file(struct job *job)
{
    const struct passed_files *files = request_of(job)->connection->inbox.files;
    return files ? passed_files_find(files, job) : -1;
}

/* False if that has ended the job. */
static bool attach_file(struct job *job, struct passed_files *files, bool resp3)
{
    const char *cause;
    enum outcome outcome = passed_files_claim(files, job, &cause);
    job->kind = resp3 ? FRAME_JOB_FILE_RESP3 : FRAME_JOB_FILE_RESP2;
    if (outcome != OUTCOME_OK)
        refuse(job, outcome, cause);
    return outcome == OUTCOME_OK;
}

static struct resp_string name_of(const struct job *job, char room[JOB_NAME_ROOM])
{
    (void)room;
    return resp_name(job->bytes, job->size);
}

static const struct job_handler handler = {.make_room = make_room,
                                           .take_reply = take_reply,
                                           .fail = fail,
                                           .describe = describe,
                                           .lend_file = lend_file,
                                           .name = name_of,
                                           .pass_on = pass_on};

void resp_job_submit(struct connection *connection, size_t size, struct resp_string name,
                     bool resp3)
{
    uint16_t name_hash = (uint16_t)job_name_hash(name);
    uint8_t row = by_job_find(&connection->source.backlog.queue->by_job, name, name_hash);
    bool takes_file = connection->inbox.files && !job_name_reserved(name);
    bool is_too_late = connection_is_too_late(connection);
    struct request *request = request_new_job(connection, size);
    if (!request)
        return;
    struct job *job = &request->job;
    job->handler = &handler;
    job->name_hash = name_hash;
    job->row = row;
    job->kind = resp3 ? FRAME_JOB_RESP3 : FRAME_JOB_RESP2;
    if (takes_file && !attach_file(job, connection->inbox.files, resp3))
        return;
    request_submit(request, is_too_late);
}
